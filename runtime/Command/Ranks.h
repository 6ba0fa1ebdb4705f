// Runs a command on as many ranks as it calls for.

#ifndef COGWAY_RUNTIME_COMMAND_RANKS_H
#define COGWAY_RUNTIME_COMMAND_RANKS_H

#include "runtime/Command/Options.h"
#include "runtime/Program/Program.h"

#include <span>

namespace cogway::runtime {

/// Runs alone, joins the ranks that a launcher has started, or starts them with
/// `arguments`, which are `main`'s. Returns the exit status. A training binary
/// evaluates on as many ranks as it finds, unless `isFromCompiler`.
int runOnRanks(Command command, const Program &program, RunOptions options,
               std::span<const char *const> arguments, bool isFromCompiler);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_COMMAND_RANKS_H
