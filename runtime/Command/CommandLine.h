// The command line of the run commands. `cogway` adds its compile options to
// the same subcommands:
//
//   RunOptions options;
//   CLI::App &train = addCommand(app, Command::Train, options);
//   train.add_option("--model", model)->required();
//   if (std::optional<int> status = parseCommandLine(app, argc, argv))
//     return *status;
//   if (train.parsed())
//     handOver(stub, compile(model), seconds, {argv, argv + argc});

#ifndef COGWAY_RUNTIME_COMMAND_COMMANDLINE_H
#define COGWAY_RUNTIME_COMMAND_COMMANDLINE_H

#include "runtime/Command/RunOptions.h"

#include <functional>
#include <optional>
#include <string_view>

namespace cogway::runtime {

class Transport;

/// Receives a setting that a recipe may hold but the command has no option
/// for. The key is spelled with hyphens. It may throw an `Error`.
using UnusedSettingHandler =
    std::function<void(std::string_view key, std::string_view value)>;

/// Adds `--config recipe.toml`. The recipe fills in those of `command`'s
/// options, present and future, that the command line leaves out, so it can
/// satisfy `required()`. It skips options marked `configurable(false)`. Other
/// run and compile options go to `onUnused`; any other key is an error.
/// `applied`, if not null, learns which options the recipe set.
void addConfigOption(CLI::App &command, UnusedSettingHandler onUnused = {},
                     std::set<std::string> *applied = nullptr);

/// The options of `command` that have been given, or that those rule out.
std::set<const CLI::Option *> findDecided(const CLI::App &command);

/// Adds the subcommand, with its run options and `--config`. Parsing writes to
/// `options`, which several subcommands may share.
CLI::App &addCommand(CLI::App &app, Command command, RunOptions &options,
                     UnusedSettingHandler onUnused = {});

/// Returns an exit status if the process should end, because this has printed
/// help (0) or an error (1). Otherwise a subcommand has been chosen.
std::optional<int> parseCommandLine(CLI::App &app, int argc,
                                    const char *const *argv);

/// The whole of a training binary's `main`, and of the stub's after `handOver`.
/// A program with servers needs a `transport`.
int runTrainer(int argc, const char *const *argv,
               Transport *transport = nullptr);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_COMMAND_COMMANDLINE_H
