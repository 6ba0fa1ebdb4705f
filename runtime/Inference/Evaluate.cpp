#include "runtime/Inference/Evaluate.h"

#include "runtime/Data/Loader.h"

#include <cmath>

namespace cogway::runtime {

JsonWriter &Evaluation::addTo(JsonWriter &object) const {
  scores.addDetailsTo(object.addNumber("eval_loss", scores.loss), task,
                      "eval_");
  if (!scoresOnlyExamples(task) && !isSmoothed)
    object.addNumber("eval_perplexity", std::exp(scores.labels.loss));
  if (!scoresOnlyExamples(task))
    object.addInteger("eval_labels", labels);
  if (labelsExamples(task) || task == Task::Custom)
    object.addInteger("eval_examples", examples);
  return object;
}

static Term getMean(const Term &total, double count) {
  return count > 0 ? Term{total.loss / count, total.accuracy / count} : Term{};
}

namespace {
/// One rank's share of a batch. Its scores are means.
struct Tally {
  Scores scores;
  Counts counts;
  int64_t labels = 0;
  bool stops = false;
};
} // namespace

std::optional<Evaluation> evaluate(Model &model, const Dataset &dataset,
                                   const std::function<bool()> &shouldStop) {
  Group &group = model.getExecutor().getGroup();
  Evaluation result{.task = model.getTask(),
                    .isSmoothed = model.getRecipe().label_smoothing() > 0};
  Scores total;
  double labelWeight = 0;
  Loader loader(dataset,
                Loader::forEvaluation(model.getRecipe().batch_size(),
                                      model.getRecipe().batch_tokens()));
  int64_t steps = loader.getSampler().countSteps(1);
  Batch batch;
  for (int64_t step = 1; step <= steps; ++step) {
    batch.clear();
    int64_t first = loader.load(
        step, [&](const Example &example) { batch.append(example); }, group);
    // For losses that sample. They draw the same in every evaluation.
    batch.drawRowKeys(0, -step, first);
    bool stops = shouldStop();
    // Meeting after every batch keeps any wait far below the timeout.
    for (const Tally &each : group.gather(
             Tally{stops ? Scores() : model.evaluate(batch), Counts::of(batch),
                   isMasked(result.task) ? std::ssize(batch.predictionRows)
                                         : std::llround(batch.labelCount),
                   stops})) {
      if (each.stops)
        return std::nullopt;
      total.labels.add(each.scores.labels, each.counts.labels);
      total.examples.add(each.scores.examples,
                         static_cast<double>(each.counts.examples));
      labelWeight += each.counts.labels;
      result.labels += each.labels;
      result.examples += each.counts.examples;
    }
  }
  result.scores.labels = getMean(total.labels, labelWeight);
  result.scores.examples =
      getMean(total.examples, static_cast<double>(result.examples));
  result.scores.loss = result.scores.labels.loss + result.scores.examples.loss;
  return result;
}

} // namespace cogway::runtime
