// The learning rate at each update.

#ifndef COGWAY_RUNTIME_TRAINING_SCHEDULE_H
#define COGWAY_RUNTIME_TRAINING_SCHEDULE_H

#include "runtime/Command/Options.h"

#include <cstdint>

namespace cogway::runtime {

/// A linear warm-up from 0 to `peak`, and then `shape`, as in transformers
/// or TensorFlow Model Garden.
struct LearningRate {
  double peak;
  Schedule shape;
  int64_t warmupSteps;
  int64_t totalSteps;
  /// Where `Schedule::ModelGarden` ends.
  double end = 0;

  /// `position` counts the updates already made, so the first step's is 0.
  double at(int64_t position) const;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TRAINING_SCHEDULE_H
