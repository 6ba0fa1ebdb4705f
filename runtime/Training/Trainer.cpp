#include "runtime/Training/Trainer.h"

#include "runtime/Memory/Budget.h"
#include "runtime/Servers/Cluster.h"
#include "runtime/Support/Text.h"
#include "runtime/Training/Loop.h"
#include "runtime/Training/Settings.h"
#include "runtime/Training/Summary.h"
#include "runtime/Weights/States.h"

namespace cogway::runtime {
namespace {

/// What the chief finds in the output folder, and tells the other ranks.
struct Findings {
  enum class Kind : uint8_t { Nothing, Unfinished, Finished };
  Kind kind = Kind::Nothing;
  RunState state;
};

/// Starts or resumes a run.
class Trainer {
public:
  Trainer(Model &model, const RunOptions &options, const Embedder *embedder)
      : model(model), executor(model.getExecutor()),
        cluster(model.getCluster()),
        group(cluster ? cluster->getTrainers() : executor.getGroup()),
        options(options), embedder(embedder) {}

  int run(const Stopwatch &sinceStart) {
    std::unique_ptr<Inspector> inspector;
    group.together([&] {
      Evaluation blank = Evaluation::getBlank(model);
      std::string bestKey = chooseBestKey(options, blank);
      checkExpectedKeys(options, blank, bestKey);
      inspector = std::make_unique<Inspector>(executor, options);
      plan = std::make_unique<TrainingPlan>(executor.getProgram(), options,
                                            bestKey, embedder);
      if (!embedder)
        checkRoomToTrain(executor.getProgram(), options.threads,
                         executor.getDevice().getCapacity());
    });
    checkSameOnAllRanks(group, describeRoutine(*plan, options));

    Findings found;
    int status = 0;
    group.together([&] {
      if (group.isChief() && !(embedder && options.output.empty()))
        found = openOutput();
      if (found.kind == Findings::Kind::Finished)
        status = reportSummary(summary, options.expectations);
    });
    found = group.follow(found);
    bool isFinished = found.kind == Findings::Kind::Finished;
    // An embedder goes on to use the weights.
    if (isFinished && !embedder)
      return status;
    if (embedder)
      embedder->onStart(*plan);
    if (cluster)
      group.together([&] {
        if (output)
          cluster->configure(output->getCheckpoints(), plan->numbers.inputs,
                             plan->learningRate,
                             found.state.getSchedulePosition());
      });
    bool resumes = found.kind != Findings::Kind::Nothing;
    // No checkpoint holds frozen weights.
    if (!resumes || hasFrozenWeights(model.getWeights().getProgram()))
      group.together(
          [&] { plan->initialWeights.loadInto(model, options.seed); });
    if (resumes) {
      restore(found.state.step);
      checkpoint.reset();
    } else {
      found.state.lossScale = plan->numbers.initialLossScale;
    }
    RunState &state = embedder ? embedder->state : found.state;
    state = found.state;
    if (isFinished)
      return status;
    if (resumes)
      note("Resuming after step {}", state.step);
    model.shareWeights();
    // No asynchronous trainer may update before all have started alike.
    group.together([&] {
      if (!output)
        return;
      takeUpBest(found.state.step);
      output->markUnfinished();
    });
    note("Training for {}{}{} at a learning rate of {}",
         plan->totalSteps == kOpenEnded ? "as long as the batches last"
                                        : formatCount(plan->totalSteps, "step"),
         group.getSize() > 1 ? fmt::format(" on {} ranks", group.getSize())
                             : "",
         cluster ? " with " + formatCount(cluster->countServers(), "server")
                 : "",
         plan->learningRate.getHighest());
    return runLoop({model, options, *plan, *inspector, group, getChief(),
                    [this](int64_t step) { return takeOver(step); }, state,
                    sinceStart});
  }

private:
  void restore(int64_t step) {
    if (!cluster)
      return Checkpoint::restore(checkpoint.get(), executor);
    group.together([&] {
      if (checkpoint)
        cluster->restore(step);
    });
  }

  void lockOutput(bool takesOver) {
    output = std::make_unique<OutputFolder>(
        options.output, listModelFiles(model.getRecipe(), plan->getRules()),
        model.getRecipe(), plan->initialWeights, takesOver);
  }

  void takeUpBest(int64_t step) {
    best = std::make_unique<BestModel>(*output, plan->bestKey,
                                       plan->getEvalHash(), step);
  }

  Chief getChief() const { return {output.get(), best.get()}; }

  Chief takeOver(int64_t step) {
    silenceOutput(false);
    note("Rank {} now reports and saves", group.getRank());
    lockOutput(/*takesOver=*/true);
    takeUpBest(step);
    return getChief();
  }

  Findings openOutput() {
    lockOutput(/*takesOver=*/false);
    if (auto folder = BestModel::getPath(*output);
        plan->initialWeights.need(folder))
      fail("training would replace {}, which holds its initial weights. Choose "
           "another --output",
           folder.native());
    summary = OutputFolder::readSummary(output->getPath()).value_or("");
    std::optional<Checkpoint> newest =
        Checkpoint::findNewest(output->getCheckpoints());
    if (!newest && OutputFolder::readSummary(output->getPath()))
      fail("{} holds a finished model, and no checkpoint to resume from. "
           "Choose another --output",
           options.output);
    if (!newest)
      return {};

    checkpoint = std::make_unique<Checkpoint>(std::move(*newest));
    checkSameRun(checkpoint->getSettings(), plan->settings, output->getPath());
    plan->settings.merge(checkpoint->getSettings());
    RunState state = checkpoint->getState();
    if (state.step > plan->totalSteps)
      fail("cannot end the run in {} at step {}: it is already at step {}",
           options.output, plan->totalSteps, state.step);
    if (!plan->isFulfilledBy(summary) || !output->hasFinalForm())
      return {Findings::Kind::Unfinished, state};
    note("The run in {} is already finished", options.output);
    return {Findings::Kind::Finished, state};
  }

  Model &model;
  Executor &executor;
  Cluster *cluster;
  Group &group;
  const RunOptions &options;
  const Embedder *embedder;
  std::unique_ptr<TrainingPlan> plan;
  /// Only the chief has these.
  std::unique_ptr<OutputFolder> output;
  std::unique_ptr<BestModel> best;
  std::unique_ptr<Checkpoint> checkpoint;
  std::string summary;
};

} // namespace

int train(Model &model, const RunOptions &options, const Stopwatch &sinceStart,
          const Embedder *embedder) {
  return Trainer(model, options, embedder).run(sinceStart);
}

} // namespace cogway::runtime
