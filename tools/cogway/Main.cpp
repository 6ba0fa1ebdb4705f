// The `cogway` command.

#include "cogway/Driver/Driver.h"
#include "runtime/Command/CommandLine.h"
#include "runtime/Command/Groups.h"
#include "runtime/Command/HandOver.h"
#include "runtime/Command/Help.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Files.h"
#include "runtime/Support/Stopwatch.h"
#include "runtime/Support/Text.h"
#include "tools/cogway/CompileOptions.h"

#include <CLI/CLI.hpp>

#include <map>

using namespace cogway::driver;
using namespace cogway::runtime;

/// A recipe's `output` is a run's folder, so it never reaches this option.
static CLI::Option *addOutputFile(CLI::App &command, std::string &path,
                                  const char *help) {
  return command.add_option("-o,--output", path, help)
      ->type_name("FILE")
      ->check(checkNotEmpty)
      ->configurable(false);
}

int main(int argc, char **argv) {
  CLI::App app("Cogway trains and fine-tunes Transformers. It compiles the "
               "whole training step ahead of time, and runs it",
               "cogway");
  app.set_version_flag("--version", "cogway " COGWAY_VERSION);
  app.require_subcommand(0, 1);

  CompileOptions options;
  RunOptions run;
  std::string output, picture;
  bool json = false;
  std::map<const CLI::App *, std::function<int()>> actions;

  for (Command which : kCommands) {
    // Only a binary is sure to have its trainers' program.
    if (which == Command::Serve)
      continue;
    CLI::App &command = addCommand(app, which, run);
    addCompileOptions(command, options);
    actions[&command] = [&, which]() -> int {
      Stopwatch stopwatch;
      std::vector<uint8_t> program = compileForCommand(options, which, run);
      handOver(findStub(options), program, stopwatch.getSeconds(),
               {argv, argv + argc});
    };
  }

  auto addCompilerCommand = [&](const char *name, const char *help,
                                const std::function<void()> &action) -> auto & {
    CLI::App &command = *app.add_subcommand(name, help);
    addConfigOption(command, {}, &run.fromRecipe.options);
    addCompileOptions(command, options);
    startGroup(command, group::kEveryday);
    actions[&command] = [action] {
      action();
      return 0;
    };
    return command;
  };

  CLI::App &compile = addCompilerCommand(
      "compile", "Write a training binary that needs nothing else to run",
      [&] { compileTrainer(options, findStub(options), output); });
  addOutputFile(compile, output, "The binary to write")->required();

  CLI::App &plan = addCompilerCommand(
      "plan", "Report the memory and work of training, without running it",
      [&] {
        Plan result = planTraining(options);
        if (!picture.empty())
          writeFileAtomically(picture, result.formatPicture());
        printResult(json ? result.formatJson() : result.formatTable());
      });
  plan.add_flag("--json", json, "Print one JSON object")->configurable(false);
  plan.add_option("--svg", picture, "Also draw memory over the step")
      ->type_name("FILE")
      ->check(checkNotEmpty)
      ->configurable(false);

  CLI::App &import =
      addCompilerCommand("import", "Write the model in the train dialect", [&] {
        std::string text = importModel(options);
        if (output.empty() || output == "-")
          printResult(text);
        else
          writeFileAtomically(output, text);
      });
  addOutputFile(import, output,
                "The .mlir file to write. By default, standard output");

  setUpHelp(app, Tool::Compiler);
  if (std::optional<int> status = parseCommandLine(app, argc, argv))
    return *status;
  options.fromRecipe = run.fromRecipe;
  return reportErrors(actions[app.get_subcommands().front()]);
}
