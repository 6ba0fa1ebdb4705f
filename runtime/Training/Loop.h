// The training loop.

#ifndef COGWAY_RUNTIME_TRAINING_LOOP_H
#define COGWAY_RUNTIME_TRAINING_LOOP_H

#include "runtime/Eager/Inspector.h"
#include "runtime/Support/Stopwatch.h"
#include "runtime/Training/BestModel.h"
#include "runtime/Training/Plan.h"

namespace cogway::runtime {

/// What only the chief has. On other ranks, and in a run with no output
/// folder, both are null.
struct Chief {
  const OutputFolder *output;
  BestModel *best;
};

/// What a run has once it is ready for its next step.
struct Run {
  Model &model;
  const RunOptions &options;
  TrainingPlan &plan;
  Inspector &inspector;
  /// All ranks, which share the batches. Asynchronous ones do not meet.
  Group &ranks;
  Chief chief;
  /// For an asynchronous trainer that takes a lost chief's place after a step.
  std::function<Chief(int64_t step)> takeOver;
  RunState &state;
  Stopwatch sinceStart;
};

/// Trains to the end or until a signal comes, and returns the exit status.
int runLoop(const Run &run);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TRAINING_LOOP_H
