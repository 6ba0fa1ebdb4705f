// What `--help` prints.

#ifndef COGWAY_RUNTIME_COMMAND_HELP_H
#define COGWAY_RUNTIME_COMMAND_HELP_H

#include "runtime/Command/RunOptions.h"

namespace cogway::runtime {

/// The two programs, whose examples differ.
enum class Tool : uint8_t { Compiler, Trainer };

/// Sets the help of `app` and of the subcommands that it has by now.
void setUpHelp(CLI::App &app, Tool tool);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_COMMAND_HELP_H
