#include "runtime/Training/Loop.h"

#include "runtime/ABI/Names.h"
#include "runtime/Data/Prefetcher.h"
#include "runtime/Inference/Evaluate.h"
#include "runtime/Memory/Budget.h"
#include "runtime/Servers/Cluster.h"
#include "runtime/Support/Text.h"
#include "runtime/Training/Interrupts.h"
#include "runtime/Training/Metrics.h"
#include "runtime/Training/ProfileReport.h"
#include "runtime/Training/Progress.h"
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

/// What each rank tells the others after a step. Whatever decides the loop's
/// course must come from here, so that all take the same.
struct Tally {
  Scores scores;
  int64_t examples = 0, tokens = 0;
  int signal = 0;
  bool isSaveOverdue = false;
};

/// Trains from `state` on. After each step comes its checkpoint, if one is due,
/// and then its evaluation, so a resumed run takes up just where one left off.
class Loop {
public:
  explicit Loop(const Run &run)
      : model(run.model), executor(model.getExecutor()),
        cluster(model.getCluster()), ranks(run.ranks),
        group(executor.getGroup()), options(run.options), plan(run.plan),
        inputs(plan.numbers.inputs), inspector(run.inspector),
        takeOver(run.takeOver), start(run.state), state(start),
        savedStep(state.step), sinceStart(run.sinceStart),
        interrupts(run.chief.output != nullptr), progress(plan.totalSteps),
        prefetcher(state.step + 1,
                   [this](int64_t step, Batch &batch) { load(step, batch); }) {
    setChief(run.chief);
  }

  int run() {
    times = {.compile = options.compileSeconds,
             .startup = sinceStart.getSeconds()};
    evaluateIfDue();
    while (state.step < plan.totalSteps && signal == 0) {
      runStep();
      if (isAsynchronous())
        followServers();
      if (isBystander())
        continue;
      // Before the checkpoint, after which a resumed run would not write it.
      if (isEpochSaveDue()) {
        checkStatesAreFinite();
        if (output)
          output->saveEncoder(model.getWeights());
      }
      if (isSaveDue())
        save();
      evaluateIfDue();
    }
    progress.endLine();
    if (isBystander())
      return isLastStep() ? 0 : 128 + signal;
    bool isCutShort = state.step < plan.totalSteps ||
                      (plan.evalData && !evaluation) ||
                      (cluster && cluster->getNews().areOthersTraining);
    int status = isCutShort ? suspend() : finish();
    // After the peak memory is known, since measuring bandwidth takes some.
    if (options.profile && output)
      reportProfile(executor, output->getTrace());
    // Until the chief has written all, no signal may end another rank.
    agree();
    return status;
  }

private:
  bool isLastStep() const { return state.step == plan.totalSteps; }
  double getWallTime() const { return start.seconds + sinceStart.getSeconds(); }

  bool isAsynchronous() const { return model.getRecipe().is_asynchronous(); }
  /// Whether this rank leaves saving and evaluating wholly to the chief.
  bool isBystander() const { return isAsynchronous() && !output; }

  void setChief(Chief chief) {
    output = chief.output;
    best = chief.best;
    if (output)
      metrics.emplace(output->getMetrics(), output->getEvents(),
                      model.getTask(), state.step);
  }

  /// Asynchronous trainers learn of one another only from the servers.
  void followServers() {
    if (isLastStep() && signal == 0)
      cluster->awaitOthers(executor, [&] {
        agree();
        return signal != 0;
      });
    const Cluster::News &news = cluster->getNews();
    state.othersUpdates = news.updates - state.updates;
    if (!output && news.chief == ranks.getRank())
      setChief(takeOver(state.step));
    if (output && signal == 0 &&
        news.lost > std::exchange(lostTrainers, news.lost)) {
      progress.endLine();
      note("warning: {} of {} trainers left early. The others go on", news.lost,
           ranks.getSize());
    }
  }

  int64_t getBytesSent() const {
    return cluster ? cluster->getBytesSent() : executor.getBytesSent();
  }

  /// Runs on the prefetcher's thread.
  void load(int64_t step, Batch &batch) {
    int64_t first = plan.loader.load(
        step, [&](const Example &example) { batch.append(example); }, ranks);
    batch.drawRowKeys(options.seed, step, first);
  }

  void flushMetrics() {
    if (metrics)
      metrics->flush();
  }

  Counts count(const Batch &batch) {
    if (model.getRecipe().is_per_replica())
      return Counts::of(batch);
    Counts all;
    for (const Counts &each : group.gather(Counts::of(batch))) {
      all.labels += each.labels;
      all.examples += each.examples;
    }
    return all;
  }

  /// Adds up the ranks' tallies, and learns whether to stop or to save.
  Tally agree(Tally own = {}) {
    own.signal = std::max(interrupts.getSignal(),
                          cluster ? cluster->getNews().signal : 0);
    own.isSaveOverdue = sinceSave.getSeconds() >= kSecondsBetweenSaves;
    std::vector<Tally> tallies = group.gather(own);
    // A replica's scores are its own means, not shares of the batch's.
    auto replicas = model.getRecipe().is_per_replica()
                        ? std::ssize(tallies) -
                              std::ranges::count(tallies, 0, &Tally::examples)
                        : 1;
    Tally all;
    for (const Tally &each : tallies) {
      all.scores.add(each.scores,
                     1 / static_cast<double>(std::max<int64_t>(replicas, 1)));
      all.examples += each.examples;
      all.tokens += each.tokens;
      signal = std::max(signal, each.signal);
    }
    isSaveOverdue = tallies.front().isSaveOverdue;
    return all;
  }

  StepResult train(const Batch &batch, double rate) {
    inputs[abi::input::kLearningRate] = static_cast<float>(rate);
    if (state.lossScale)
      inputs[abi::input::kLossScale] =
          static_cast<float>(state.lossScale->value);
    // The first step also pays for touching the arena's pages.
    executor.setProfiling(options.profile && state.step > start.step);
    model.setCompression(state.updates);
    StepResult result;
    try {
      Counts counts = count(batch);
      inspector.watchStep(state.step + 1, state.lossScale,
                          [&] { result = model.train(batch, inputs, counts); });
    } catch (const Error &) {
      flushMetrics();
      progress.endLine();
      throw;
    }
    executor.setProfiling(false);
    return result;
  }

  void runStep() {
    Stopwatch stopwatch;
    const Batch &batch = prefetcher.take();
    double rate = plan.learningRate.at(state.getSchedulePosition());
    int64_t sentBefore = getBytesSent();
    StepResult result = train(batch, rate);
    Tally all = agree({result.scores, batch.getExamples(), batch.getTokens()});

    bool skipped = !std::isfinite(result.gradNorm);
    std::optional<double> usedScale;
    bool isBackOff = false;
    if (state.lossScale) {
      usedScale = state.lossScale->value;
      isBackOff = skipped && state.lossScale->canBackOff();
      state.lossScale->advance(skipped, plan.numbers.lossScaleWindow);
    }
    ++state.step;
    state.updates += skipped ? 0 : 1;
    state.skipsInARow = skipped && !isBackOff ? state.skipsInARow + 1 : 0;
    // The scale has no part in the loss.
    areWeightsSuspect =
        state.skipsInARow > 0 || (skipped && !std::isfinite(all.scores.loss));
    state.tokens += all.tokens;
    report({.step = state.step,
            .scores = all.scores,
            .learningRate = cluster ? cluster->getNews().learningRate : rate,
            .gradNorm = result.gradNorm,
            .examples = all.examples,
            .tokens = all.tokens,
            .seconds = stopwatch.getSeconds(),
            .skipped = skipped,
            .lossScale = usedScale,
            .bytesSent = group.getSize() > 1 || cluster
                             ? std::optional(getBytesSent() - sentBefore)
                             : std::nullopt});

    if (state.skipsInARow >= kMostSkipsInARow) {
      checkStatesAreFinite();
      group.together([&] {
        diverge(fmt::format("the gradient was not finite {} times in a row",
                            state.skipsInARow));
      });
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
    else if (options.profile)
      executor.getProfile().endStep(step.step, step.seconds);

    if (metrics)
      metrics->addStep(step);
    progress.addStep(step);
    if (plan.startsLoop(step.step + 1) || isLastStep()) {
      flushMetrics();
      progress.show();
    }
    if (state.skipsInARow > 0) {
      progress.endLine();
      note("warning: skipped step {}: its gradient is not finite", step.step);
    }
  }

  void checkStatesAreFinite() {
    group.together([&] {
      if (cluster && !group.isChief())
        return;
      if (std::optional<std::string> name =
              cluster ? cluster->findNonFinite() : findNonFinite(executor))
        diverge(fmt::format("the tensor '{}' is not finite", *name));
    });
  }

  [[noreturn]] void diverge(std::string_view cause) {
    flushMetrics();
    drawLossCurve();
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
                             : isSaveOverdue;
  }

  void drawLossCurve() {
    if (metrics)
      output->saveLossCurve(metrics->getCurve().draw(
          plan.totalSteps,
          best->get() ? std::optional(best->get()->step) : std::nullopt));
  }

  void save() {
    checkStatesAreFinite();
    // A checkpoint must never be ahead of the log.
    if (metrics)
      metrics->sync();
    state.seconds = getWallTime();
    if (!cluster)
      Checkpoint::save(output ? output->getCheckpoints() : "", executor, state,
                       plan.settings, options.keepCheckpoints);
    else if (output)
      Checkpoint::saveSliced(output->getCheckpoints(),
                             cluster->save(state.step), state, plan.settings,
                             options.keepCheckpoints);
    drawLossCurve();
    savedStep = state.step;
    sinceSave = {};
    agree();
  }

  void evaluateIfDue() {
    if (!plan.evalData || isBystander() ||
        !(isLastStep() || endsPeriod(state.step, options.evalEvery)))
      return;
    evaluation = evaluate(model, *plan.evalData,
                          [&] { return interrupts.getSignal() != 0; });
    if (evaluation && metrics) {
      metrics->addEvaluation(state.step, *evaluation);
      metrics->flush();
      bool isBest = best->offer(model, state.step, *evaluation);
      drawLossCurve();
      progress.endLine();
      note("step {}/{}  {}{}", state.step, plan.totalSteps,
           evaluation->describe(), isBest ? "  (best so far)" : "");
    }
    agree();
  }

  int suspend() {
    if (state.step > savedStep)
      save();
    note("Interrupted after step {}. Run the same command to resume",
         state.step);
    return 128 + signal;
  }

  int finish() {
    if (!metrics)
      return 0;
    if (state.lossScale && state.updates == 0)
      note("warning: every step was skipped. Lower --initial-loss-scale");
    state.seconds = getWallTime();
    std::string summary = Summary{model.getTask(),
                                  state,
                                  times,
                                  evaluation,
                                  plan.evalData ? plan.evalData->getHash() : "",
                                  best->get()}
                              .getLine();
    metrics->sync();
    output->markFinished(model.getWeights(), summary);
    reportPeakMemory(executor.getProgram());
    note("Wrote the model to {}", output->getPath().native());
    if (const std::optional<BestFigure> &kept = best->get())
      note("The best {} was {:.4f}, at step {}. That model is in {}", kept->key,
           kept->value, kept->step, best->getPath().native());
    return reportSummary(summary, options.expectations);
  }

  Model &model;
  Executor &executor;
  Cluster *cluster;
  /// Those that share the batches, and those that keep in step with this one.
  Group &ranks, &group;
  const RunOptions &options;
  TrainingPlan &plan;
  UpdateInputs inputs;
  Inspector &inspector;
  /// Only the chief has these two, and `metrics`.
  const OutputFolder *output = nullptr;
  BestModel *best = nullptr;
  std::function<Chief(int64_t)> takeOver;
  int lostTrainers = 0;

  const RunState start;
  RunState state;
  int64_t savedStep;
  /// Whether the weights may be why the last step was skipped. They must not
  /// then displace good checkpoints.
  bool areWeightsSuspect = false;
  /// What the ranks last agreed on.
  int signal = 0;
  bool isSaveOverdue = false;
  /// The latest one, unless it was interrupted.
  std::optional<Evaluation> evaluation;
  Stopwatch sinceStart;
  Stopwatch sinceSave;
  StartTimes times;
  Throughput throughput;

  Interrupts interrupts;
  std::optional<MetricsLog> metrics;
  ProgressLine progress;
  Prefetcher prefetcher;
};

} // namespace

int runLoop(const Run &run) { return Loop(run).run(); }

} // namespace cogway::runtime
