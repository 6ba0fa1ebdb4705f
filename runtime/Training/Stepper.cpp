#include "runtime/Training/Stepper.h"

#include "runtime/ABI/Names.h"
#include "runtime/Servers/Cluster.h"
#include "runtime/Support/Text.h"

#include <cmath>

namespace cogway::runtime {

/// One bad batch is bad luck; this many in a row mean bad weights.
static constexpr int64_t kMostSkipsInARow = 5;

Stepper::Stepper(Model &model, const Hyperparameters &numbers,
                 const LearningRate &schedule, Inspector &inspector,
                 RunState &state, Pool pool)
    : model(model), schedule(schedule), inspector(inspector), state(state),
      pool(std::move(pool)), inputs(numbers.inputs),
      lossScaleWindow(numbers.lossScaleWindow) {}

int64_t Stepper::getBytesSent() const {
  Cluster *cluster = model.getCluster();
  return cluster ? cluster->getBytesSent() : model.getExecutor().getBytesSent();
}

Counts Stepper::count(const Batch &batch) {
  if (model.getRecipe().is_per_replica())
    return Counts::of(batch);
  Counts all;
  for (const Counts &each :
       model.getExecutor().getGroup().gather(Counts::of(batch))) {
    all.labels += each.labels;
    all.examples += each.examples;
  }
  return all;
}

StepMetrics Stepper::step(const Batch &batch, const Stopwatch &sinceAsked,
                          std::optional<double> rate) {
  if (!rate)
    rate = schedule.at(state.getSchedulePosition());
  inputs[abi::input::kLearningRate] = static_cast<float>(*rate);
  if (state.lossScale)
    inputs[abi::input::kLossScale] = static_cast<float>(state.lossScale->value);
  model.setCompression(state.updates);
  int64_t sentBefore = getBytesSent();
  Counts counts = count(batch);
  StepResult result;
  inspector.watchStep(state.step + 1, state.lossScale,
                      [&] { result = model.train(batch, inputs, counts); });
  StepTally all = pool({result.scores, batch.getExamples(), batch.getTokens()});

  bool skipped = !std::isfinite(result.gradNorm);
  std::optional<double> usedScale;
  bool isBackOff = false;
  if (state.lossScale) {
    usedScale = state.lossScale->value;
    isBackOff = skipped && state.lossScale->canBackOff();
    state.lossScale->advance(skipped, lossScaleWindow);
  }
  ++state.step;
  state.updates += skipped ? 0 : 1;
  state.skipsInARow = skipped && !isBackOff ? state.skipsInARow + 1 : 0;
  // The scale has no part in the loss.
  hasDoubts =
      state.skipsInARow > 0 || (skipped && !std::isfinite(all.scores.loss));
  state.tokens += all.tokens;

  Cluster *cluster = model.getCluster();
  bool sends = cluster || model.getExecutor().getGroup().getSize() > 1;
  return {.step = state.step,
          .scores = all.scores,
          .learningRate = cluster ? cluster->getNews().learningRate : *rate,
          .gradNorm = result.gradNorm,
          .examples = all.examples,
          .tokens = all.tokens,
          .seconds = sinceAsked.getSeconds(),
          .skipped = skipped,
          .lossScale = usedScale,
          .bytesSent = sends ? std::optional(getBytesSent() - sentBefore)
                             : std::nullopt};
}

std::optional<std::string> Stepper::explainSkips() const {
  if (state.skipsInARow < kMostSkipsInARow)
    return std::nullopt;
  return fmt::format("the gradient was not finite {} times in a row",
                     state.skipsInARow);
}

std::optional<std::string> explainNonFinite(Model &model) {
  Cluster *cluster = model.getCluster();
  std::optional<std::string> name =
      cluster ? cluster->findNonFinite() : findNonFinite(model.getExecutor());
  if (!name)
    return std::nullopt;
  return fmt::format("the tensor '{}' is not finite", *name);
}

} // namespace cogway::runtime
