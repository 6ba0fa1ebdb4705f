#include "runtime/Training/Loop.h"

#include "runtime/Data/Prefetcher.h"
#include "runtime/Inference/Evaluate.h"
#include "runtime/Memory/Budget.h"
#include "runtime/Servers/Cluster.h"
#include "runtime/Support/Caller.h"
#include "runtime/Support/Text.h"
#include "runtime/Training/Interrupts.h"
#include "runtime/Training/ProfileReport.h"
#include "runtime/Training/Progress.h"
#include "runtime/Training/Stepper.h"
#include "runtime/Training/Summary.h"

namespace cogway::runtime {
namespace {

/// The most work that a crash loses when there is no `--save-every`.
constexpr double kSecondsBetweenSaves = 300;

/// Whether a period of 0, which means never, or more ends at `step`.
bool endsPeriod(int64_t step, int64_t period) {
  return period > 0 && step > 0 && step % period == 0;
}

/// What each rank tells the others after a step. Whatever decides the loop's
/// course must come from here, so that all take the same.
struct Report {
  StepTally step;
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
        embedder(plan.embedder), takeOver(run.takeOver), start(run.state),
        state(run.state),
        stepper(model, plan.numbers, plan.learningRate, run.inspector, state,
                [this](const StepTally &own) { return agree(own); }),
        savedStep(state.step), sinceStart(run.sinceStart),
        interrupts(run.chief.output != nullptr), progress(plan.totalSteps) {
    if (plan.loader)
      prefetcher.emplace(state.step + 1, [this](int64_t step, Batch &batch) {
        load(step, batch);
      });
    setChief(run.chief);
  }

  int run() {
    times = {.compile = options.compileSeconds,
             .startup = sinceStart.getSeconds()};
    evaluateIfDue();
    while (state.step < plan.totalSteps && signal == 0) {
      if (!runStep())
        break;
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
                      (plan.evaluates() && !evaluation) ||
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
  bool reports() const { return output || embedder; }

  void setChief(Chief chief) {
    output = chief.output;
    best = chief.best;
    if (output)
      metrics.emplace(output->getMetrics(), output->getEvents(), state.step);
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

  /// Runs on the prefetcher's thread.
  void load(int64_t step, Batch &batch) {
    int64_t first = plan.loader->load(
        step, [&](const Example &example) { batch.append(example); }, ranks);
    batch.drawRowKeys(options.seed, step, first);
  }

  void flushMetrics() {
    if (metrics)
      metrics->flush();
  }

  /// Adds up the ranks' tallies, and learns whether to stop or to save.
  StepTally agree(const StepTally &own = {}) {
    std::vector<Report> reports =
        group.gather(Report{own,
                            std::max(interrupts.getSignal(),
                                     cluster ? cluster->getNews().signal : 0),
                            sinceSave.getSeconds() >= kSecondsBetweenSaves});
    // A replica's scores are its own means, not shares of the batch's.
    auto replicas = model.getRecipe().is_per_replica()
                        ? std::ranges::count_if(reports,
                                                [](const Report &each) {
                                                  return each.step.examples > 0;
                                                })
                        : 1;
    StepTally all;
    for (const Report &each : reports) {
      all.scores.add(each.step.scores,
                     1 / static_cast<double>(std::max<int64_t>(replicas, 1)));
      all.examples += each.step.examples;
      all.tokens += each.step.tokens;
      signal = std::max(signal, each.signal);
    }
    isSaveOverdue = reports.front().isSaveOverdue;
    return all;
  }

  /// Null if the embedder's batches have ended, or it has been interrupted.
  const Batch *takeBatch() {
    if (prefetcher)
      return &prefetcher->take();
    try {
      fed.clear();
      if (embedder->batches(state.step + 1, fed))
        return &fed;
    } catch (const Interrupted &) {
      agree();
      return nullptr;
    }
    plan.totalSteps = state.step;
    flushMetrics();
    if (state.step > savedStep)
      save();
    if (!endsPeriod(state.step, options.evalEvery))
      evaluateIfDue();
    return nullptr;
  }

  /// Returns false if there is no batch for it.
  bool runStep() {
    Stopwatch stopwatch;
    const Batch *batch = takeBatch();
    if (!batch)
      return false;
    // The first step also pays for touching the arena's pages.
    executor.setProfiling(options.profile && state.step > start.step);
    StepMetrics step;
    try {
      step = stepper.step(*batch, stopwatch);
    } catch (const Error &) {
      flushMetrics();
      progress.endLine();
      throw;
    }
    executor.setProfiling(false);
    report(step);

    if (std::optional<std::string> cause = stepper.explainSkips()) {
      checkStatesAreFinite();
      group.together([&] { diverge(*cause); });
    }
    return true;
  }

  void record(const JsonWriter &figures) {
    if (metrics)
      metrics->add(figures);
    if (embedder && embedder->onRecord) {
      embedder->onRecord(figures.getText());
      agree();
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

    record(step.describe(model.getTask()));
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
      if (std::optional<std::string> cause = explainNonFinite(model))
        diverge(*cause);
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
           (isLastStep() ||
            (plan.endsEpoch(state.step) && !stepper.areWeightsSuspect()));
  }

  bool isSaveDue() const {
    if (isLastStep() || isEpochSaveDue())
      return true;
    if (stepper.areWeightsSuspect())
      return false;
    return options.saveEvery ? endsPeriod(state.step, *options.saveEvery)
                             : isSaveOverdue;
  }

  void drawLossCurve() {
    if (metrics)
      output->saveLossCurve(metrics->getCurve().draw(
          plan.totalSteps == kOpenEnded ? state.step : plan.totalSteps,
          best->get() ? std::optional(best->get()->step) : std::nullopt));
  }

  void save() {
    checkStatesAreFinite();
    if (embedder && !output)
      return;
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

  std::optional<Evaluation> evaluateNow() {
    auto shouldStop = [&] { return interrupts.getSignal() != 0; };
    if (plan.evalData)
      return evaluate(model, *plan.evalData, shouldStop);
    try {
      return evaluate(model, plan.getRules(), embedder->evalBatches,
                      shouldStop);
    } catch (const Interrupted &) {
      return std::nullopt;
    }
  }

  void evaluateIfDue() {
    if (!plan.evaluates() || isBystander() ||
        !(isLastStep() || endsPeriod(state.step, options.evalEvery)))
      return;
    evaluation = evaluateNow();
    if (evaluation && reports()) {
      JsonWriter figures;
      record(evaluation->addTo(figures.addInteger("step", state.step)));
      flushMetrics();
      bool isBest = best && best->offer(model, state.step, *evaluation);
      drawLossCurve();
      progress.endLine();
      note("{}  {}{}", describeStep(state.step, plan.totalSteps),
           evaluation->describe(), isBest ? "  (best so far)" : "");
    }
    agree();
  }

  int suspend() {
    if (state.step > savedStep)
      save();
    note("Interrupted after step {}{}", state.step,
         !embedder ? ". Run the same command to resume"
         : output  ? ". The same call resumes the run"
                   : "");
    return 128 + signal;
  }

  int finish() {
    if (!reports())
      return 0;
    if (state.lossScale && state.updates == 0)
      note("warning: every step was skipped. Lower --initial-loss-scale");
    state.seconds = getWallTime();
    std::string summary = Summary{model.getTask(),
                                  state,
                                  times,
                                  evaluation,
                                  plan.getEvalHash(),
                                  best ? best->get() : std::nullopt}
                              .getLine();
    if (!output)
      return reportSummary(summary, options.expectations);
    metrics->sync();
    output->markFinished(model.getWeights(), summary);
    if (!embedder)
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
  const Embedder *embedder;
  /// Only the chief has these two, and `metrics`.
  const OutputFolder *output = nullptr;
  BestModel *best = nullptr;
  std::function<Chief(int64_t)> takeOver;
  int lostTrainers = 0;

  const RunState start;
  RunState &state;
  Stepper stepper;
  int64_t savedStep;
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
  /// The embedder's batches are read on this thread, and into `fed`.
  std::optional<Prefetcher> prefetcher;
  Batch fed;
};

} // namespace

int runLoop(const Run &run) { return Loop(run).run(); }

} // namespace cogway::runtime
