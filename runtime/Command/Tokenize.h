// The `tokenize` command.

#ifndef COGWAY_RUNTIME_COMMAND_TOKENIZE_H
#define COGWAY_RUNTIME_COMMAND_TOKENIZE_H

#include "runtime/Command/Options.h"
#include "runtime/Program/Program.h"

namespace cogway::runtime {

/// Prints, as token JSON Lines, each example that `train` would see under the
/// same options, in order. It runs no kernel.
void tokenize(const Program &program, const RunOptions &options);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_COMMAND_TOKENIZE_H
