// The run options that say where in a file each part of an example is.
// `docs/data.md` describes each.

#ifndef COGWAY_RUNTIME_COMMAND_COLUMNOPTIONS_H
#define COGWAY_RUNTIME_COMMAND_COLUMNOPTIONS_H

#include "runtime/Command/RunOptions.h"

namespace cogway::runtime {

void addColumnOptions(CLI::App &command, RunOptions &options);
/// The one of those that also applies to generating.
void addSourcePrefix(CLI::App &command, RunOptions &options);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_COMMAND_COLUMNOPTIONS_H
