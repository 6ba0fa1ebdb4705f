// The runtime's entry point, for `cogway` and for training binaries alike.

#ifndef COGWAY_RUNTIME_COMMAND_RUN_H
#define COGWAY_RUNTIME_COMMAND_RUN_H

#include "runtime/Collectives/Group.h"
#include "runtime/Command/Options.h"
#include "runtime/Program/Program.h"

namespace cogway::runtime {

class Cluster;

/// Runs a command as one of `group`, and returns its exit status: 0, 2 if a
/// figure is outside its `--expect` range, or 128 plus the signal that
/// interrupted training.
int runCommand(Command command, const Program &program,
               const RunOptions &options, Group &group = getLoneGroup(),
               Cluster *cluster = nullptr);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_COMMAND_RUN_H
