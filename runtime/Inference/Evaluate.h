// The loss and other figures of a model on a whole data set.

#ifndef COGWAY_RUNTIME_INFERENCE_EVALUATE_H
#define COGWAY_RUNTIME_INFERENCE_EVALUATE_H

#include "runtime/Data/Dataset.h"
#include "runtime/Model/Model.h"
#include "runtime/Support/Json.h"

#include <cstdint>
#include <functional>
#include <optional>

namespace cogway::runtime {

struct Evaluation {
  /// It has the figures that one of `model` will, but not their values.
  static Evaluation getBlank(const Model &model);

  Task task;
  /// Whether the loss has label smoothing, so that it gives no perplexity.
  bool isSmoothed = false;
  /// Each term is the mean over all the data, or 0 if nothing is scored.
  Scores scores{};
  /// Scored tokens.
  int64_t labels = 0;
  int64_t examples = 0;
  /// Only from a model that gives its logits.
  std::optional<double> f1{}, mse{}, pearson{};

  /// Adds the `eval_` figures.
  JsonWriter &addTo(JsonWriter &object) const;
  /// The main ones, for a line of progress.
  std::string describe() const;
};

/// Fills an empty batch with this rank's examples of a step, row keys included.
/// Steps count from 1. It returns false if there is no such step.
using Feed = std::function<bool(int64_t step, Batch &batch)>;

/// All ranks call this together, and each takes its share of every batch. It
/// asks `shouldStop` before each, and returns nothing if that says so on any
/// rank.
std::optional<Evaluation> evaluate(Model &model, const Dataset &dataset,
                                   const std::function<bool()> &shouldStop);
std::optional<Evaluation> evaluate(Model &model, const DataRules &rules,
                                   const Feed &feed,
                                   const std::function<bool()> &shouldStop);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_INFERENCE_EVALUATE_H
