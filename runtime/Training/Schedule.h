// The learning rate at each update.

#ifndef COGWAY_RUNTIME_TRAINING_SCHEDULE_H
#define COGWAY_RUNTIME_TRAINING_SCHEDULE_H

#include "runtime/Checkpoint/Checkpoint.h"
#include "runtime/Command/Options.h"

#include <cstdint>
#include <vector>

namespace cogway::runtime {

/// A linear warm-up, and then `shape`. `docs/optimizers.md` has the formulas.
struct LearningRate {
  /// `--lr`.
  double base;
  Schedule shape;
  int64_t warmupSteps;
  int64_t totalSteps;
  /// Where `Schedule::ModelGarden` ends, and `Schedule::MindSpore`'s floor.
  double end = 0;
  /// For `Schedule::MindSpore`.
  int64_t hiddenSize = 0, decayStart = 0;
  /// For `Schedule::Exponential`.
  int64_t decaySteps = 1;
  double decayRate = 1;
  bool staircase = false;
  /// For `Schedule::Piecewise`.
  std::vector<int64_t> boundaries{};
  std::vector<double> values{};

  /// `position` counts the updates already made, so the first step's is 0.
  double at(int64_t position) const;
  /// The rate that the warm-up aims at.
  double getHighest() const;
  bool dependsOnLength() const;
  /// The options that it follows from, as resolved.
  Settings describe() const;
};

/// Resolves the defaults. Fails if an option is for another schedule.
LearningRate planLearningRate(const schema::Recipe &recipe,
                              const RunOptions &options, bool areWeightsFresh,
                              int64_t totalSteps);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TRAINING_SCHEDULE_H
