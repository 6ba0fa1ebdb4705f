#include "runtime/Training/Trainer.h"

#include "runtime/ABI/Names.h"
#include "runtime/Checkpoint/Checkpoint.h"
#include "runtime/Data/Prefetcher.h"
#include "runtime/Eager/Inspector.h"
#include "runtime/Inference/Evaluate.h"
#include "runtime/Memory/Budget.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Stopwatch.h"
#include "runtime/Support/Text.h"
#include "runtime/Training/Hyperparameters.h"
#include "runtime/Training/Interrupts.h"
#include "runtime/Training/Metrics.h"
#include "runtime/Training/OutputFolder.h"
#include "runtime/Training/Plan.h"
#include "runtime/Training/Progress.h"
#include "runtime/Training/Settings.h"
#include "runtime/Training/Summary.h"

#include <cmath>

namespace cogway::runtime {
namespace {

/// The most work that a crash loses when there is no `--save-every`.
constexpr double kSecondsBetweenSaves = 300;
/// One bad batch is bad luck; this many in a row mean bad weights.
constexpr int64_t kMostSkipsInARow = 5;

/// Whether a period of 0, which means never, or more ends at `step`.
bool endsPeriod(int64_t step, int64_t period) {
  return period > 0 && step > 0 && step % period == 0;
}

/// Trains from `state` on. After each step comes its checkpoint, if one is due,
/// and then its evaluation, so a resumed run takes up just where one left off.
class Loop {
public:
  Loop(Model &model, const RunOptions &options, TrainingPlan &plan,
       Hyperparameters numbers, Inspector &inspector,
       const OutputFolder &output, const RunState &state,
       const Stopwatch &sinceStart)
      : model(model), executor(model.getExecutor()), options(options),
        plan(plan), numbers(std::move(numbers)), inspector(inspector),
        output(output), start(state), state(state), savedStep(state.step),
        sinceStart(sinceStart), metrics(output.getMetrics(), output.getEvents(),
                                        model.getTask(), state.step),
        progress(plan.totalSteps),
        prefetcher(state.step + 1,
                   [this](int64_t step, Batch &batch) { load(step, batch); }) {}

  int run() {
    times = {.compile = options.compileSeconds,
             .startup = sinceStart.getSeconds()};
    evaluateIfDue();
    while (state.step < plan.totalSteps && !isInterrupted()) {
      runStep();
      // Before the checkpoint, after which a resumed run would not write it.
      if (isEpochSaveDue()) {
        checkStatesAreFinite();
        output.saveEncoder(executor);
      }
      if (isSaveDue())
        save();
      evaluateIfDue();
    }
    progress.endLine();
    if (options.profile)
      printProfile(executor.getProfile(), state.step - start.step - 1);
    if (state.step < plan.totalSteps || (plan.evalData && !evaluation))
      return suspend();
    return finish();
  }

private:
  bool isInterrupted() const { return interrupts.getSignal() != 0; }
  bool isLastStep() const { return state.step == plan.totalSteps; }
  double getWallTime() const { return start.seconds + sinceStart.getSeconds(); }

  /// Runs on the prefetcher's thread.
  void load(int64_t step, Batch &batch) {
    plan.loader.load(step,
                     [&](const Example &example) { batch.append(example); });
    batch.drawRowKeys(options.seed, step);
  }

  StepResult train(const Batch &batch, double rate) {
    numbers.inputs[abi::input::kLearningRate] = static_cast<float>(rate);
    if (state.lossScale)
      numbers.inputs[abi::input::kLossScale] =
          static_cast<float>(state.lossScale->value);
    // The first step also pays for touching the arena's pages.
    executor.setProfiling(options.profile && state.step > start.step);
    StepResult result;
    try {
      inspector.watchStep(state.step + 1, state.lossScale,
                          [&] { result = model.train(batch, numbers.inputs); });
    } catch (const Error &) {
      metrics.flush();
      progress.endLine();
      throw;
    }
    executor.setProfiling(false);
    return result;
  }

  void runStep() {
    Stopwatch stopwatch;
    const Batch &batch = prefetcher.take();
    double rate = plan.learningRate.at(state.updates);
    StepResult result = train(batch, rate);

    bool skipped = !std::isfinite(result.gradNorm);
    std::optional<double> usedScale;
    bool isBackOff = false;
    if (state.lossScale) {
      usedScale = state.lossScale->value;
      isBackOff = skipped && state.lossScale->canBackOff();
      state.lossScale->advance(skipped, numbers.lossScaleWindow);
    }
    ++state.step;
    state.updates += skipped ? 0 : 1;
    state.skipsInARow = skipped && !isBackOff ? state.skipsInARow + 1 : 0;
    // The scale has no part in the loss.
    areWeightsSuspect = state.skipsInARow > 0 ||
                        (skipped && !std::isfinite(result.scores.loss));
    state.tokens += batch.getTokens();
    report({.step = state.step,
            .scores = result.scores,
            .learningRate = rate,
            .gradNorm = result.gradNorm,
            .examples = batch.getExamples(),
            .tokens = batch.getTokens(),
            .seconds = stopwatch.getSeconds(),
            .skipped = skipped,
            .lossScale = usedScale});

    if (state.skipsInARow >= kMostSkipsInARow) {
      checkStatesAreFinite();
      diverge(fmt::format("the gradient was not finite {} times in a row",
                          state.skipsInARow));
    }
  }

  void report(const StepMetrics &step) {
    bool startsLoop = plan.startsLoop(step.step);
    state.loopSteps = startsLoop ? 1 : state.loopSteps + 1;
    state.scores.addToMean(step.scores, state.loopSteps);
    throughput.addStep(step.examples, step.seconds, startsLoop);
    state.examplesPerSecond = throughput.get();
    if (step.step == start.step + 1)
      times.firstStep = step.seconds;

    metrics.addStep(step);
    progress.addStep(step);
    if (plan.startsLoop(step.step + 1) || isLastStep()) {
      metrics.flush();
      progress.show();
    }
    if (state.skipsInARow > 0) {
      progress.endLine();
      note("warning: skipped step {}: its gradient is not finite", step.step);
    }
  }

  void checkStatesAreFinite() {
    // A bad weight is the likelier cause, and the more useful one to hear of.
    for (schema::Role role : {schema::Role::Parameter, schema::Role::Optimizer})
      if (std::optional<std::string> name = findNonFinite(
              executor, selectStates(executor.getProgram(), {role})))
        diverge(fmt::format("the tensor '{}' is not finite", *name));
  }

  [[noreturn]] void diverge(std::string_view cause) {
    metrics.flush();
    fail("training stopped at step {}: {}. {}", state.step, cause,
         savedStep > 0
             ? fmt::format("The checkpoint of step {} is kept", savedStep)
             : "Check the initial weights, or try a lower --lr");
  }

  bool isEpochSaveDue() const {
    return options.saveEveryEpoch &&
           (isLastStep() || (plan.endsEpoch(state.step) && !areWeightsSuspect));
  }

  bool isSaveDue() const {
    if (isLastStep() || isEpochSaveDue())
      return true;
    if (areWeightsSuspect)
      return false;
    return options.saveEvery ? endsPeriod(state.step, *options.saveEvery)
                             : sinceSave.getSeconds() >= kSecondsBetweenSaves;
  }

  void save() {
    checkStatesAreFinite();
    // A checkpoint must never be ahead of the log.
    metrics.sync();
    state.seconds = getWallTime();
    Checkpoint::save(output.getCheckpoints(), executor, state, plan.settings);
    savedStep = state.step;
    sinceSave = {};
  }

  void evaluateIfDue() {
    if (!plan.evalData ||
        !(isLastStep() || endsPeriod(state.step, options.evalEvery)))
      return;
    evaluation =
        evaluate(model, *plan.evalData, [&] { return isInterrupted(); });
    if (!evaluation)
      return;
    metrics.addEvaluation(state.step, *evaluation);
    metrics.flush();
    progress.endLine();
    const Scores &scores = evaluation->scores;
    std::string line = fmt::format("step {}/{}  eval_loss {:.4f}", state.step,
                                   plan.totalSteps, scores.loss);
    if (Task task = model.getTask(); isMasked(task) || labelsExamples(task))
      line += fmt::format(
          "  accuracy {:.4f}",
          (isMasked(task) ? scores.labels : scores.examples).accuracy);
    note("{}", line);
  }

  int suspend() {
    if (state.step > savedStep)
      save();
    note("Interrupted after step {}. Run the same command to resume",
         state.step);
    return 128 + interrupts.getSignal();
  }

  int finish() {
    if (state.lossScale && state.updates == 0)
      note("warning: every step was skipped. Lower --initial-loss-scale");
    state.seconds = getWallTime();
    std::string summary = Summary{model.getTask(), state, times, evaluation,
                                  plan.evalData ? plan.evalData->getHash() : ""}
                              .getLine();
    metrics.sync();
    output.markFinished(executor, summary);
    reportPeakMemory(executor.getProgram());
    note("Wrote the model to {}", output.getPath().native());
    return reportSummary(summary, options.expectations);
  }

  Model &model;
  Executor &executor;
  const RunOptions &options;
  TrainingPlan &plan;
  Hyperparameters numbers;
  Inspector &inspector;
  const OutputFolder &output;

  const RunState start;
  RunState state;
  int64_t savedStep;
  /// Whether the weights may be why the last step was skipped. They must not
  /// then displace good checkpoints.
  bool areWeightsSuspect = false;
  /// The latest one, unless it was interrupted.
  std::optional<Evaluation> evaluation;
  Stopwatch sinceStart;
  Stopwatch sinceSave;
  StartTimes times;
  Throughput throughput;

  Interrupts interrupts;
  MetricsLog metrics;
  ProgressLine progress;
  Prefetcher prefetcher;
};

} // namespace

int train(Model &model, const RunOptions &options,
          const Stopwatch &sinceStart) {
  checkExpectedKeys(options.expectations, model.getRecipe(),
                    !options.evalData.empty());
  Hyperparameters numbers(model.getRecipe(), options);
  Inspector inspector(model.getExecutor(), options);
  TrainingPlan plan(model.getExecutor().getProgram(), options);
  checkRoomToTrain(model.getExecutor().getProgram(), options.threads,
                   model.getExecutor().getDevice().getCapacity());
  OutputFolder output(options.output,
                      listModelFiles(model.getRecipe(), plan.data.getRules()));
  std::optional<std::string> summary =
      OutputFolder::readSummary(output.getPath());

  RunState state;
  if (std::optional<Checkpoint> checkpoint =
          Checkpoint::findNewest(output.getCheckpoints())) {
    checkSameRun(checkpoint->getSettings(), plan.settings, output.getPath());
    plan.settings.merge(checkpoint->getSettings());
    state = checkpoint->getState();
    if (state.step > plan.totalSteps)
      fail("cannot end the run in {} at step {}: it is already at step {}",
           options.output, plan.totalSteps, state.step);
    if (summary && plan.isFulfilledBy(*summary)) {
      note("The run in {} is already finished", options.output);
      return reportSummary(*summary, options.expectations);
    }
    checkpoint->restore(model.getExecutor());
    note("Resuming after step {}", state.step);
  } else if (summary) {
    fail("{} holds a finished model, and no checkpoint to resume from. Choose "
         "another --output",
         options.output);
  } else {
    plan.initialWeights.loadInto(model, options.seed);
    state.lossScale = numbers.initialLossScale;
  }

  output.markUnfinished();
  note("Training for {} at a learning rate of {}",
       formatCount(plan.totalSteps, "step"), plan.learningRate.getHighest());
  return Loop(model, options, plan, std::move(numbers), inspector, output,
              state, sinceStart)
      .run();
}

} // namespace cogway::runtime
