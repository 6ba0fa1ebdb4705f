// The loss and accuracy of a batch, and the names that reports give them.

#ifndef COGWAY_RUNTIME_MODEL_SCORES_H
#define COGWAY_RUNTIME_MODEL_SCORES_H

#include "runtime/Data/Rules.h"
#include "runtime/Support/Json.h"

#include <string_view>

namespace cogway::runtime {

/// Means over the scored tokens, or over the examples.
struct Term {
  double loss = 0;
  double accuracy = 0;

  void add(const Term &other, double weight);
};

/// A term that the task lacks is 0.
struct Scores {
  /// The sum of the terms' losses.
  double loss = 0;
  Term labels;
  Term examples;

  void add(const Scores &other, double weight);

  /// Turns the mean of `count - 1` steps into that of `count`.
  void addToMean(const Scores &step, int64_t count);

  /// Adds the figures of `task` other than `loss`, each name after `prefix`.
  JsonWriter &addDetailsTo(JsonWriter &object, Task task,
                           std::string_view prefix = "") const;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_MODEL_SCORES_H
