#include "runtime/Inference/Evaluate.h"

#include "runtime/ABI/Names.h"
#include "runtime/Data/Loader.h"
#include "runtime/Inference/Agreement.h"

#include <cmath>
#include <numeric>

namespace cogway::runtime {

Evaluation Evaluation::getBlank(const Model &model) {
  Evaluation blank{.task = model.getTask(),
                   .isSmoothed = model.getRecipe().label_smoothing() > 0};
  if (!model.hasLogits(abi::entry::kEval))
    return blank;
  if (blank.task == Task::Regress)
    blank.mse = blank.pearson = 0;
  else
    blank.f1 = 0;
  return blank;
}

JsonWriter &Evaluation::addTo(JsonWriter &object) const {
  scores.addDetailsTo(object.addNumber("eval_loss", scores.loss), task,
                      "eval_");
  if (f1)
    object.addNumber("eval_f1", *f1);
  if (mse)
    object.addNumber("eval_mse", *mse);
  if (pearson)
    object.addNumber("eval_pearson", *pearson);
  if (!scoresOnlyExamples(task) && !hasClasses(task) && !isSmoothed)
    object.addNumber("eval_perplexity", std::exp(scores.labels.loss));
  if (!scoresOnlyExamples(task))
    object.addInteger("eval_labels", labels);
  if (labelsExamples(task) || scoresOnlyExamples(task))
    object.addInteger("eval_examples", examples);
  return object;
}

std::string Evaluation::describe() const {
  JsonWriter object;
  JsonObject figures = JsonObject::parse(addTo(object).getText());
  std::string line = fmt::format("eval_loss {:.4f}", scores.loss);
  for (std::string name :
       {"accuracy", "masked_lm_accuracy", "f1", "pearson", "perplexity"})
    if (figures.isNumber("eval_" + name))
      line +=
          fmt::format("  {} {:.4f}", name, figures.getNumber("eval_" + name));
  return line;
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

/// Compares the logits of this rank's examples with their labels.
class Judge {
public:
  explicit Judge(const DataRules &rules)
      : task(rules.task), classes(rules.classes, task == Task::ClassifyTokens) {
  }

  void add(const Batch &batch, const Logits &logits) {
    for (int64_t example = 0; example < batch.getExamples(); ++example) {
      if (task == Task::Regress)
        addValue(batch.exampleValues[example], logits.getRow(example).front());
      else if (task == Task::Classify)
        classes.add({{batch.exampleLabels[example]}},
                    {{logits.findTop(example)}});
      else
        addTags(batch, logits, example);
    }
  }

  /// All ranks call this together.
  void conclude(Group &group, Evaluation &result) {
    if (task != Task::Regress) {
      classes.pool(group);
      result.f1 = classes.getF1();
      return;
    }
    correlation.pool(group);
    result.pearson = correlation.get();
    std::vector<double> errors = group.gather(squaredError);
    result.mse = std::accumulate(errors.begin(), errors.end(), 0.0) /
                 static_cast<double>(result.examples);
  }

private:
  void addValue(double truth, double predicted) {
    correlation.add(truth, predicted);
    squaredError += (truth - predicted) * (truth - predicted);
  }

  void addTags(const Batch &batch, const Logits &logits, int64_t example) {
    std::vector<int32_t> truth, predicted;
    for (int64_t row = batch.starts[example]; row < batch.starts[example + 1];
         ++row) {
      if (batch.labels[row] == abi::kIgnoredLabel)
        continue;
      truth.push_back(batch.labels[row]);
      predicted.push_back(logits.findTop(row));
    }
    classes.add(truth, predicted);
  }

  Task task;
  ClassTally classes;
  Correlation correlation;
  double squaredError = 0;
};
} // namespace

std::optional<Evaluation> evaluate(Model &model, const Dataset &dataset,
                                   const std::function<bool()> &shouldStop) {
  Loader loader(dataset,
                Loader::forEvaluation(model.getRecipe().batch_size(),
                                      model.getRecipe().batch_tokens()));
  int64_t steps = loader.getSampler().countSteps(1);
  auto feed = [&](int64_t step, Batch &batch) {
    if (step > steps)
      return false;
    int64_t first = loader.load(
        step, [&](const Example &example) { batch.append(example); },
        model.getExecutor().getGroup());
    // For losses that sample. They draw the same in every evaluation.
    batch.drawRowKeys(0, -step, first);
    return true;
  };
  return evaluate(model, dataset.getRules(), feed, shouldStop);
}

std::optional<Evaluation> evaluate(Model &model, const DataRules &rules,
                                   const Feed &feed,
                                   const std::function<bool()> &shouldStop) {
  Group &group = model.getExecutor().getGroup();
  Evaluation result = Evaluation::getBlank(model);
  std::optional<Judge> judge;
  if (model.hasLogits(abi::entry::kEval))
    judge.emplace(rules);
  Logits logits;
  Scores total;
  double labelWeight = 0;
  Batch batch;
  for (int64_t step = 1; feed(step, batch); ++step, batch.clear()) {
    bool stops = shouldStop();
    Scores scores;
    if (!stops)
      scores = model.evaluate(batch, judge ? &logits : nullptr);
    if (!stops && judge)
      judge->add(batch, logits);
    // Meeting after every batch keeps any wait far below the timeout.
    for (const Tally &each : group.gather(
             Tally{scores, Counts::of(batch),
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
  if (judge)
    judge->conclude(group, result);
  return result;
}

} // namespace cogway::runtime
