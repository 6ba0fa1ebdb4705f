// The spelling, help and checks of each run option.

#ifndef COGWAY_RUNTIME_COMMAND_RUNOPTIONS_H
#define COGWAY_RUNTIME_COMMAND_RUNOPTIONS_H

#include "runtime/Command/Options.h"

#include <optional>
#include <string>

namespace CLI { // NOLINT(readability-identifier-naming)
class App;
class Option;
} // namespace CLI

namespace cogway::runtime {

/// Adds the subcommand and its options, which parsing writes to `options`.
CLI::App &addRunOptions(CLI::App &app, Command which, RunOptions &options);

/// Adds an option that takes a positive 32-bit integer, and checks it as
/// strictly as the run options check theirs.
CLI::Option *addSizeOption(CLI::App &command, const std::string &name,
                           int64_t &field, const std::string &help);
CLI::Option *addSizeOption(CLI::App &command, const std::string &name,
                           std::optional<int64_t> &field,
                           const std::string &help);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_COMMAND_RUNOPTIONS_H
