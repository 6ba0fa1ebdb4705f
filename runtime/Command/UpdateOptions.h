// The run options for the schedule, the optimizer, clipping and the loss scale.
// `docs/optimizers.md` describes each.

#ifndef COGWAY_RUNTIME_COMMAND_UPDATEOPTIONS_H
#define COGWAY_RUNTIME_COMMAND_UPDATEOPTIONS_H

#include "runtime/Command/RunOptions.h"

namespace cogway::runtime {

void addUpdateOptions(CLI::App &command, RunOptions &options);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_COMMAND_UPDATEOPTIONS_H
