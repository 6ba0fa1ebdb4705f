// The training loop.

#ifndef COGWAY_RUNTIME_TRAINING_TRAINER_H
#define COGWAY_RUNTIME_TRAINING_TRAINER_H

#include "runtime/Command/Options.h"
#include "runtime/Model/Model.h"

namespace cogway::runtime {

/// Starts or resumes the run in `options.output`, and prints its summary.
/// Returns the exit status, as `runCommand` does.
int train(Model &model, const RunOptions &options);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TRAINING_TRAINER_H
