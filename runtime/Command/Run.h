// The runtime's entry point, for `cogway` and for training binaries alike.

#ifndef COGWAY_RUNTIME_COMMAND_RUN_H
#define COGWAY_RUNTIME_COMMAND_RUN_H

#include "runtime/Command/Options.h"
#include "runtime/Program/Program.h"

namespace cogway::runtime {

/// Runs a command and returns its exit status: 0, 1 after printing an error,
/// 2 if a figure is outside its `--expect` range,
/// or 128 plus the signal that interrupted training. It throws nothing.
int runCommand(Command command, const Program &program,
               const RunOptions &options);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_COMMAND_RUN_H
