// The spelling, help and checks of each compile option.

#ifndef COGWAY_TOOLS_COGWAY_COMPILEOPTIONS_H
#define COGWAY_TOOLS_COGWAY_COMPILEOPTIONS_H

#include "cogway/Driver/Options.h"
#include "runtime/Command/RunOptions.h"

namespace cogway::driver {

/// Each option must also be named in `runtime/Command/CompileKeys.h`.
void addCompileOptions(CLI::App &command, CompileOptions &options);

/// An unset shell variable must not pass for an option's absence.
std::string checkNotEmpty(const std::string &value);

} // namespace cogway::driver

#endif // COGWAY_TOOLS_COGWAY_COMPILEOPTIONS_H
