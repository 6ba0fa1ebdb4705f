// The training loop.

#ifndef COGWAY_RUNTIME_TRAINING_LOOP_H
#define COGWAY_RUNTIME_TRAINING_LOOP_H

#include "runtime/Eager/Inspector.h"
#include "runtime/Support/Stopwatch.h"
#include "runtime/Training/OutputFolder.h"
#include "runtime/Training/Plan.h"

namespace cogway::runtime {

/// What a run has once it is ready for its next step.
struct Run {
  Model &model;
  const RunOptions &options;
  TrainingPlan &plan;
  Inspector &inspector;
  /// Only the chief has one.
  const OutputFolder *output;
  RunState state;
  Stopwatch sinceStart;
};

/// Trains to the end or until a signal comes, and returns the exit status.
int runLoop(const Run &run);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TRAINING_LOOP_H
