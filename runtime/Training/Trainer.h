// Starts or resumes a run.

#ifndef COGWAY_RUNTIME_TRAINING_TRAINER_H
#define COGWAY_RUNTIME_TRAINING_TRAINER_H

#include "runtime/Command/Options.h"
#include "runtime/Model/Model.h"
#include "runtime/Support/Stopwatch.h"

namespace cogway::runtime {

struct Embedder;

/// Starts or resumes the run in `options.output`, and prints its summary.
/// Returns the exit status, as `runCommand` does. `sinceStart` began before the
/// device was set up.
int train(Model &model, const RunOptions &options, const Stopwatch &sinceStart,
          const Embedder *embedder = nullptr);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TRAINING_TRAINER_H
