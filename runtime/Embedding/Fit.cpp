// An embedded trainer's whole runs, which go through the commands' loop.

#include "runtime/Embedding/EmbeddedTrainer.h"
#include "runtime/Model/DataSetup.h"
#include "runtime/Support/Hash.h"
#include "runtime/Training/OutputFolder.h"
#include "runtime/Training/Plan.h"
#include "runtime/Training/Trainer.h"

#include <cmath>

namespace fs = std::filesystem;

namespace cogway::runtime {
namespace {

/// Goes through a source as many times as a run needs.
class Passes {
public:
  /// Settles the length of the run.
  Passes(BatchSource &source, ParsedKeywords &run, Embedder &embedder)
      : source(source) {
    const RunOptions &options = run.options;
    run.refuse({"--drop-last", "--no-shuffle", "--shuffle-buffer"},
               "is for files. Batches are taken as they come");
    std::optional<int64_t> size = source.size();
    if (size == 0)
      fail("there is no batch to train on");
    embedder.stepsPerEpoch =
        options.stepsPerEpoch ? options.stepsPerEpoch : size;
    if (options.steps || embedder.stepsPerEpoch) {
      embedder.totalSteps = countSteps(
          options, Sampler(size.value_or(1), {1, false, std::nullopt}));
      return;
    }
    embedder.totalSteps = kOpenEnded;
    passesLeft = std::llround(options.epochs);
    defaultToConstantRate(run);
    LearningRate rate{0, options.schedule, 0, 0};
    if (rate.dependsOnLength() ||
        options.epochs != std::floor(options.epochs) || options.saveEveryEpoch)
      fail("{} needs the number of batches, which is unknown. Give --steps or "
           "--steps-per-epoch",
           rate.dependsOnLength()   ? "this --schedule"
           : options.saveEveryEpoch ? "--save-every-epoch"
                                    : "a fraction of --epochs");
  }

  /// Steps must ascend. A resumed run passes over those that it has had.
  std::optional<HostBatch> take(int64_t step) {
    std::optional<HostBatch> batch;
    while (taken < step) {
      checkInterrupt();
      bool startsPass = !std::exchange(isInPass, true);
      if (startsPass)
        source.rewind();
      batch = source.next();
      if (batch) {
        ++taken;
        continue;
      }
      if (startsPass && taken == 0)
        fail("there is no batch to train on");
      if (startsPass)
        fail("the batches ran out after step {}, and cannot be read again",
             taken);
      if (--passesLeft == 0)
        break;
      isInPass = false;
    }
    return batch;
  }

private:
  BatchSource &source;
  int64_t passesLeft = INT64_MAX, taken = 0;
  bool isInPass = false;
};

std::string hashParameters(StateStore &store) {
  Hasher hasher;
  for (const schema::State *state :
       selectStates(store.getProgram(), {schema::Role::Parameter}))
    streamState(store, *state,
                [&](std::string_view piece) { hasher.add(piece); });
  return hasher.getHex();
}

void resetOptimizer(Executor &executor) {
  for (const schema::State *state :
       selectStates(executor.getProgram(),
                    {schema::Role::Optimizer, schema::Role::Accumulator})) {
    std::string_view name = state->name()->string_view();
    // The pieces start as zeros.
    forEachPiece(state->bytes(),
                 [&](int64_t start, std::span<std::byte> piece) {
                   executor.writeState(name, piece, start);
                 });
    if (state->contents())
      executor.writeState(name, std::as_bytes(asSpan(*state->contents())));
  }
}

} // namespace

/// Nothing if the run is to load or draw its own, as the command does.
std::optional<InitialWeights>
EmbeddedTrainer::holdWeights(const ParsedKeywords &run) {
  const RunOptions &options = run.options;
  for (const char *option : {"--init", "--init-encoder"})
    if (run.has(option) && !options.fromRecipe.options.contains(option))
      return std::nullopt;
  if (!hasChanged &&
      (options.seed != own.options.seed || options.init != own.options.init))
    return std::nullopt;

  std::optional<std::string> identity;
  std::error_code isAbsent;
  if (options.output.empty())
    identity = "";
  else if (!hasChanged)
    identity = initial->identify();
  else if (lastRun &&
           fs::equivalent(lastRun->output, options.output, isAbsent) &&
           Checkpoint::findLastStep(lastRun->output /
                                    OutputFolder::kCheckpoints) > 0)
    identity = lastRun->identity;
  InitialWeights held = *initial;
  held.markLoaded(identity ? *identity : hashParameters(model.getWeights()));
  return held;
}

void EmbeddedTrainer::startRun(const TrainingPlan &plan,
                               const RunOptions &options) {
  // Otherwise it has never been touched, and takes no memory yet.
  if (hasChanged)
    resetOptimizer(model.getExecutor());
  noteChange();
  initial.emplace(plan.initialWeights);
  if (std::optional<std::string> identity = initial->identify();
      identity && !options.output.empty())
    lastRun = {fs::absolute(options.output), *identity};

  DataRules rules = plan.getRules();
  rules.columns = reader->getRules().columns;
  rules.sourceLanguage = reader->getRules().sourceLanguage;
  rules.targetLanguage = reader->getRules().targetLanguage;
  reader.emplace(std::move(rules));
}

std::string
EmbeddedTrainer::fit(BatchSource *batches, BatchSource *evalBatches,
                     const Keywords &given,
                     const std::function<void(const std::string &)> &onRecord) {
  Turn turn(*this, Turn::Purpose::Change);
  Stopwatch sinceStart;
  ParsedKeywords run = parseKeywords(Command::Train, given, keywords);
  RunOptions &options = run.options;
  run.refuse(
      {"--threads", "--endpoints", "--rank", "--tls-ca", "--peer-timeout"},
      "is settled when the trainer is made");
  if (options.output.empty()) {
    run.refuse({"--save-every", "--save-every-epoch", "--keep-checkpoints",
                "--keep-best"},
               "needs --output");
    if (options.profile || !options.dump.empty())
      fail("{} needs --output", options.profile ? "--profile" : "--dump");
    options.keepBest = "none";
  }
  if (!batches && options.data.empty())
    fail("there is nothing to train on: give batches or files");

  Embedder embedder{.state = state,
                    .weights = holdWeights(run),
                    .arePretrained = isPretrained,
                    .onRecord = onRecord};
  embedder.rules = embedder.weights
                       ? describe(options)
                       : describeData(program, options, options.init);
  embedder.rules.areClassesSettled &= batches != nullptr;
  std::optional<BatchReader> ofRun;
  embedder.onStart = [&](const TrainingPlan &plan) {
    ofRun.emplace(plan.getRules());
    startRun(plan, options);
  };
  std::optional<Passes> passes;
  if (batches) {
    passes.emplace(*batches, run, embedder);
    embedder.batches = [&](int64_t step, Batch &filled) {
      std::optional<HostBatch> next = passes->take(step);
      if (next)
        ofRun->readToTrain(std::move(*next), model.getRecipe(), options.seed,
                           step, filled);
      return next.has_value();
    };
  }
  if (evalBatches) {
    // The options' checks ask only whether there is any.
    options.evalData = {"batches"};
    embedder.evalBatches = [&](int64_t step, Batch &filled) {
      return ofRun->feedEvaluation(*evalBatches)(step, filled);
    };
  }

  isFitting = true;
  std::shared_ptr<void> atEnd(nullptr, [this](void *) { isFitting = false; });
  int status = train(model, options, sinceStart, &embedder);
  checkInterrupt();
  if (status != 0)
    fail("a figure is outside the range of --expect. The run is finished, with "
         "the summary {}",
         turn.results.substr(0, turn.results.find('\n')));
  return turn.results;
}

} // namespace cogway::runtime
