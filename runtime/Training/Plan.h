// What a run is to do.

#ifndef COGWAY_RUNTIME_TRAINING_PLAN_H
#define COGWAY_RUNTIME_TRAINING_PLAN_H

#include "runtime/Checkpoint/Checkpoint.h"
#include "runtime/Command/Options.h"
#include "runtime/Data/Loader.h"
#include "runtime/Model/InitialWeights.h"
#include "runtime/Training/Hyperparameters.h"
#include "runtime/Training/Schedule.h"

#include <cstdint>
#include <optional>
#include <string>

namespace cogway::runtime {

/// Making one reads and checks every input but the weights, and writes nothing.
/// Steps count from 1.
struct TrainingPlan {
  TrainingPlan(const Program &program, const RunOptions &options,
               std::string bestKey);

  /// Whether the run that wrote `summary` has done all of this.
  bool isFulfilledBy(const std::string &summary) const;

  bool endsEpoch(int64_t step) const { return getPlaceInEpoch(step + 1) == 0; }
  /// Each epoch starts a new loop, so it may cut the one before it short.
  bool startsLoop(int64_t step) const {
    return getPlaceInEpoch(step) % stepsPerLoop == 0;
  }
  /// How many steps of its epoch come before `step`.
  int64_t getPlaceInEpoch(int64_t step) const;

  Hyperparameters numbers;
  Dataset data;
  std::optional<Dataset> evalData;
  Loader loader;
  InitialWeights initialWeights;
  /// Without it, an epoch is a pass over the data.
  std::optional<int64_t> stepsPerEpoch;
  int64_t stepsPerLoop;
  int64_t totalSteps;
  LearningRate learningRate;
  Settings settings;
  /// The figure that chooses the best model. Empty if none is kept.
  std::string bestKey;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TRAINING_PLAN_H
