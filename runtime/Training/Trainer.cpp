#include "runtime/Training/Trainer.h"

#include "runtime/Checkpoint/Checkpoint.h"
#include "runtime/Data/Prefetcher.h"
#include "runtime/Data/Sampler.h"
#include "runtime/Inference/Evaluate.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Stopwatch.h"
#include "runtime/Support/Text.h"
#include "runtime/Training/Interrupts.h"
#include "runtime/Training/Metrics.h"
#include "runtime/Training/OutputFolder.h"
#include "runtime/Training/Progress.h"
#include "runtime/Training/Settings.h"

#include <cmath>

namespace cogway::runtime {
namespace {

/// The default of transformers, which suits fine-tuning.
constexpr double kFineTuningRate = 5e-5;
/// The default of PyTorch's AdamW, which suits a small model from scratch.
constexpr double kFreshRate = 1e-3;

/// The most work that a crash loses when there is no `--save-every`.
constexpr double kSecondsBetweenSaves = 300;
/// One bad batch is bad luck; this many in a row mean bad weights.
constexpr int64_t kMostSkipsInARow = 5;

constexpr const char *kTotalStepsKey = "total_training_steps";
constexpr const char *kEvalHashKey = "eval_data_hash";

/// Whether a period of 0, which means never, or more ends at `step`.
bool endsPeriod(int64_t step, int64_t period) {
  return period > 0 && step > 0 && step % period == 0;
}

/// What a run is to do. Making one reads and checks every input but the
/// weights, and writes nothing.
struct Plan {
  Plan(const Model &model, const RunOptions &options)
      : data(options.data, model.getDataRules()),
        sampler(data.size(),
                {.batchSize = model.getRecipe().batch_size(),
                 .dropLast = options.dropLast,
                 .shuffleSeed = options.noShuffle
                                    ? std::nullopt
                                    : std::optional(options.seed)}),
        initialWeights(model.getRecipe(), options.init),
        totalSteps(options.steps.value_or(std::llround(
            std::ceil(options.epochs *
                      static_cast<double>(sampler.getStepsPerEpoch()))))),
        learningRate{options.learningRate.value_or(initialWeights.areFresh()
                                                       ? kFreshRate
                                                       : kFineTuningRate),
                     options.schedule, options.warmupSteps, totalSteps} {
    if (!options.evalData.empty())
      evalData.emplace(options.evalData, model.getDataRules());
    settings = describeRun(model.getRecipe(), options, learningRate, data,
                           initialWeights);
  }

  /// Whether the run that wrote `summary` has done all of this.
  bool isFulfilledBy(const std::string &summary) const {
    try {
      JsonObject figures = JsonObject::parse(summary);
      return figures.getInteger(kTotalStepsKey) == totalSteps &&
             (!evalData ||
              figures.getString(kEvalHashKey) == evalData->getHash());
    } catch (const Error &) {
      // It lacks the evaluation, or has been edited. Either way, make it anew.
      return false;
    }
  }

  Dataset data;
  std::optional<Dataset> evalData;
  Sampler sampler;
  InitialWeights initialWeights;
  int64_t totalSteps;
  LearningRate learningRate;
  Settings settings;
};

/// Trains from `state` on. After each step comes its checkpoint, if one is due,
/// and then its evaluation, so a resumed run takes up just where one left off.
class Loop {
public:
  Loop(Model &model, const RunOptions &options, Plan &plan,
       const OutputFolder &output, const RunState &state)
      : model(model), executor(model.getExecutor()), options(options),
        plan(plan), output(output), start(state), state(state),
        savedStep(state.step), metrics(output.getMetrics(), state.step),
        progress(plan.totalSteps),
        prefetcher(state.step + 1,
                   [this](int64_t step, Batch &batch) { load(step, batch); }) {}

  int run() {
    evaluateIfDue();
    while (state.step < plan.totalSteps && !isInterrupted()) {
      runStep();
      if (isSaveDue())
        save();
      evaluateIfDue();
    }
    progress.endLine();
    if (options.profile)
      printProfile(executor.getProfile(), state.step - start.step - 1);
    if (state.step < plan.totalSteps || (plan.evalData && !evaluation))
      return suspend();
    finish();
    return 0;
  }

private:
  bool isInterrupted() const { return interrupts.getSignal() != 0; }
  bool isLastStep() const { return state.step == plan.totalSteps; }
  double getWallTime() const { return start.seconds + sinceStart.getSeconds(); }

  /// Runs on the prefetcher's thread.
  void load(int64_t step, Batch &batch) {
    for (int64_t example : plan.sampler.getExamples(step))
      plan.data.appendTo(batch, example);
    batch.drawRowKeys(options.seed, step);
  }

  void runStep() {
    Stopwatch stopwatch;
    const Batch &batch = prefetcher.take();
    double rate = plan.learningRate.at(state.updates);
    // The first step also pays for touching the arena's pages.
    executor.setProfiling(options.profile && state.step > start.step);
    StepResult result = model.train(
        batch, {.learningRate = static_cast<float>(rate),
                .weightDecay = static_cast<float>(options.weightDecay),
                .clipNorm = static_cast<float>(options.clipNorm)});
    executor.setProfiling(false);

    bool skipped = !std::isfinite(result.gradNorm);
    ++state.step;
    state.updates += skipped ? 0 : 1;
    state.skipsInARow = skipped ? state.skipsInARow + 1 : 0;
    state.tokens += batch.getTokens();
    state.loss = result.loss;
    report({.step = state.step,
            .loss = result.loss,
            .learningRate = rate,
            .gradNorm = result.gradNorm,
            .tokens = batch.getTokens(),
            .seconds = stopwatch.getSeconds(),
            .skipped = skipped});

    if (state.skipsInARow >= kMostSkipsInARow) {
      checkStatesAreFinite();
      diverge(fmt::format("the gradient was not finite {} times in a row",
                          state.skipsInARow));
    }
  }

  void report(const StepMetrics &step) {
    metrics.addStep(step);
    progress.addStep(step);
    if (endsPeriod(step.step, options.stepsPerLoop) || isLastStep()) {
      metrics.flush();
      progress.show();
    }
    if (step.skipped) {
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

  bool isSaveDue() const {
    if (isLastStep())
      return true;
    // These weights may be the fault, and must not displace good checkpoints.
    if (state.skipsInARow > 0)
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
    note("step {}/{}  eval_loss {:.4f}", state.step, plan.totalSteps,
         evaluation->loss);
  }

  int suspend() {
    if (state.step > savedStep)
      save();
    note("Interrupted after step {}. Run the same command to resume",
         state.step);
    return 128 + interrupts.getSignal();
  }

  void finish() {
    JsonWriter summary;
    summary.addInteger(kTotalStepsKey, state.step)
        .addInteger("skipped_steps", state.step - state.updates)
        .addInteger("tokens", state.tokens)
        .addNumber("train_loss", state.loss)
        .addNumber("wall_time", getWallTime());
    if (evaluation && plan.evalData)
      evaluation->addTo(summary).addString(kEvalHashKey,
                                           plan.evalData->getHash());
    metrics.sync();
    output.markFinished(executor, summary.getLine());
    note("Wrote the model to {}", output.getPath().native());
    printResult(summary.getLine());
  }

  Model &model;
  Executor &executor;
  const RunOptions &options;
  Plan &plan;
  const OutputFolder &output;

  const RunState start;
  RunState state;
  int64_t savedStep;
  /// The latest one, unless it was interrupted.
  std::optional<Evaluation> evaluation;
  Stopwatch sinceStart;
  Stopwatch sinceSave;

  Interrupts interrupts;
  MetricsLog metrics;
  ProgressLine progress;
  Prefetcher prefetcher;
};

void checkMemory(Executor &executor) {
  int64_t needed = executor.getProgram()->arena_bytes();
  int64_t capacity = executor.getDevice().getCapacity();
  if (needed > capacity)
    fail("training needs {} of memory, but this machine has {}. Compile with a "
         "smaller --micro-batch-size or --max-length",
         formatBytes(needed), formatBytes(capacity));
}

} // namespace

int train(Model &model, const RunOptions &options) {
  checkMemory(model.getExecutor());
  Plan plan(model, options);
  OutputFolder output(options.output, model.getRecipe());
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
      printResult(*summary);
      return 0;
    }
    checkpoint->restore(model.getExecutor());
    note("Resuming after step {}", state.step);
  } else if (summary) {
    fail("{} holds a finished model, and no checkpoint to resume from. Choose "
         "another --output",
         options.output);
  } else {
    plan.initialWeights.loadInto(model, options.seed);
  }

  output.markUnfinished();
  note("Training for {} at a learning rate of {}",
       formatCount(plan.totalSteps, "step"), plan.learningRate.peak);
  return Loop(model, options, plan, output, state).run();
}

} // namespace cogway::runtime
