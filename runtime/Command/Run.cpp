#include "runtime/Command/Run.h"

#include "runtime/Checkpoint/RankStates.h"
#include "runtime/Command/Tokenize.h"
#include "runtime/Devices/Devices.h"
#include "runtime/Eager/Inspector.h"
#include "runtime/Inference/Evaluate.h"
#include "runtime/Inference/Generate.h"
#include "runtime/Inference/Predict.h"
#include "runtime/Model/DataSetup.h"
#include "runtime/Model/InitialWeights.h"
#include "runtime/Servers/Cluster.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"
#include "runtime/Training/OutputFolder.h"
#include "runtime/Training/Settings.h"
#include "runtime/Training/Trainer.h"

namespace cogway::runtime {

static const std::string &getTrainedFolder(const RunOptions &options) {
  return options.output.empty() ? options.init : options.output;
}

static DataRules describeForInference(Model &model, const RunOptions &options) {
  return describeData(model.getExecutor().getProgram(), options,
                      getTrainedFolder(options));
}

/// Returns whether no weight is fresh.
static bool loadForInference(Model &model, const RunOptions &options) {
  if (!options.output.empty() && !OutputFolder::readSummary(options.output))
    fail("{} does not hold a finished run. For any other folder of weights, "
         "use --init",
         options.output);
  InitialWeights weights(model.getRecipe(), getTrainedFolder(options));
  if (weights.areFresh())
    note("warning: the weights are untrained. Name trained ones with --init");
  return weights.loadInto(model, options.seed);
}

static void runEval(Model &model, const RunOptions &options) {
  const std::vector<std::string> &patterns =
      options.evalData.empty() ? options.data : options.evalData;
  Executor &executor = model.getExecutor();
  std::unique_ptr<Inspector> inspector;
  std::unique_ptr<Dataset> data;
  executor.getGroup().together([&] {
    if (patterns.empty())
      fail("--data or --eval-data is required");
    inspector = std::make_unique<Inspector>(executor, options);
    data = std::make_unique<Dataset>(patterns,
                                     describeForInference(model, options));
    loadForInference(model, options);
  });
  model.shareWeights();
  checkSameOnAllRanks(executor.getGroup(),
                      {{"the hash of the data", data->getHash()}});
  checkReplicasAgree(
      executor, selectStates(executor.getProgram(), {schema::Role::Parameter}),
      "They were given different weights");
  JsonWriter result;
  if (auto evaluation = evaluate(model, *data, [] { return false; }))
    printResult(evaluation->addTo(result).getLine());
}

static void runPredict(Model &model, const RunOptions &options) {
  Predictor predictor(model, describeForInference(model, options), options);
  if (!loadForInference(model, options))
    fail("the model's head has never been trained, so its predictions would be "
         "random. Train it first, and name that run's folder with --model or "
         "--init");
  predictor.run();
}

static void runGenerate(Model &model, const RunOptions &options) {
  Generator generator(model, describeForInference(model, options), options);
  loadForInference(model, options);
  generator.run();
}

int runCommand(Command command, const Program &program,
               const RunOptions &options, Group &group, Cluster *cluster) {
  if (command == Command::Tokenize) {
    tokenize(program, options);
    return 0;
  }
  Stopwatch sinceStart;
  std::unique_ptr<Model> model;
  group.together([&] {
    bool isApart =
        command == Command::Train && program.getRecipe().is_asynchronous();
    model = std::make_unique<Model>(
        makeExecutor(program, options.threads, group), cluster);
    if (isApart)
      model->getExecutor().setGroup(getLoneGroup());
  });
  if (command == Command::Train)
    return train(*model, options, sinceStart);
  if (command == Command::Eval)
    runEval(*model, options);
  else if (command == Command::Predict)
    runPredict(*model, options);
  else
    runGenerate(*model, options);
  return 0;
}

} // namespace cogway::runtime
