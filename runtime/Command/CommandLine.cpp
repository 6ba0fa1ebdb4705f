#include "runtime/Command/CommandLine.h"

#include "runtime/Command/Groups.h"
#include "runtime/Command/HandOver.h"
#include "runtime/Command/Help.h"
#include "runtime/Command/Mistakes.h"
#include "runtime/Command/Ranks.h"
#include "runtime/Command/RecipeFile.h"
#include "runtime/Command/Servers.h"
#include "runtime/Memory/Budget.h"
#include "runtime/Memory/Resident.h"
#include "runtime/Package/Package.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace cogway::runtime {
namespace {

/// Pairs of options that a command accepts together, though it uses only the
/// second. If the command line gives the first, a recipe must not undo that by
/// giving the second.
using Overrides = std::vector<std::pair<std::string, std::string>>;

/// The options that the command line has given, or has ruled out.
std::set<const CLI::Option *> findDecided(const CLI::App &command,
                                          const Overrides &overrides) {
  std::set<const CLI::Option *> decided;
  for (const CLI::Option *option : command.get_options()) {
    if (option->empty())
      continue;
    decided.insert(option);
    for (const CLI::Option *excluded : option->get_excludes())
      decided.insert(excluded);
  }
  for (const auto &[overridden, overriding] : overrides)
    if (const CLI::Option *option = command.get_option_no_throw(overridden);
        option && !option->empty())
      decided.insert(command.get_option_no_throw(overriding));
  return decided;
}

void setOption(CLI::Option &option, const std::vector<std::string> &values) {
  try {
    option.add_result(values)->run_callback();
  } catch (const CLI::Error &error) {
    throw Error(error.what());
  }
}

void addConfigOption(CLI::App &command, UnusedSettingHandler onUnused,
                     Overrides overrides, std::set<std::string> *applied) {
  // CLI11 runs this before it checks what is required or excluded.
  auto apply = [&command, applied, onUnused = std::move(onUnused),
                overrides = std::move(overrides)](const std::string &path) {
    std::set<const CLI::Option *> decided = findDecided(command, overrides);
    for (const RecipeSetting &setting : readRecipeFile(path)) {
      atPlace(setting.place, [&] {
        CLI::Option *option = command.get_option_no_throw("--" + setting.key);
        if (option && option->get_configurable()) {
          if (decided.contains(option))
            return;
          setOption(*option, setting.values);
          if (applied)
            applied->insert("--" + setting.key);
          return;
        }
        checkRecipeKey(setting.key);
        if (onUnused)
          onUnused(setting.key,
                   fmt::format("{}", fmt::join(setting.values, ",")));
      });
    }
  };
  command
      .add_option_function<std::string>(
          "--config", apply, "A TOML recipe of options. The command line wins")
      ->type_name("FILE")
      ->group(group::kEveryday)
      ->configurable(false);
}

/// Refuses a recipe that asks for something other than what was compiled.
void checkCompileOption(const schema::Recipe &recipe, std::string_view key,
                        std::string_view value) {
  std::map<std::string_view, std::string> compiled{
      {"task", recipe.task()->str()},
      {"precision", recipe.precision()->str()},
      {"optimizer", recipe.optimizer()->str()},
      {"adam-form", flatbuffers::GetString(recipe.adam_form())},
      {"adam-epsilon", fmt::to_string(recipe.adam_epsilon())},
      {"batch-size", fmt::to_string(recipe.batch_size())},
      {"max-length", fmt::to_string(recipe.max_length())},
      {"batch-tokens", fmt::to_string(recipe.batch_tokens())},
      {"label-smoothing", fmt::to_string(recipe.label_smoothing())},
      {"ranks", fmt::to_string(recipe.ranks())},
      {"mode", recipe.is_eager() ? "eager" : "graph"},
  };
  if (recipe.update_choices())
    for (const schema::Choice *choice : *recipe.update_choices())
      compiled[choice->name()->string_view()] = choice->value()->str();
  if (recipe.max_predictions() > 0)
    compiled["max-predictions"] = fmt::to_string(recipe.max_predictions());
  if (recipe.example_classes() && recipe.example_classes()->size() > 0)
    compiled["num-labels"] = fmt::to_string(recipe.example_classes()->size());
  auto entry = compiled.find(key);
  if (entry != compiled.end() && entry->second != value)
    fail("{} is {}, but this trainer was compiled with {}", key, value,
         entry->second);
}

} // namespace

std::set<const CLI::Option *> findDecided(const CLI::App &command) {
  return findDecided(command, {});
}

void addConfigOption(CLI::App &command, UnusedSettingHandler onUnused,
                     std::set<std::string> *applied) {
  addConfigOption(command, std::move(onUnused), {}, applied);
}

CLI::App &addCommand(CLI::App &app, Command command, RunOptions &options,
                     UnusedSettingHandler onUnused) {
  CLI::App &subcommand = addRunOptions(app, command, options);
  Overrides overrides;
  if (command == Command::Eval || command == Command::Predict ||
      command == Command::Generate)
    overrides = {{"--data", "--eval-data"}, {"--init", "--output"}};
  addConfigOption(subcommand, std::move(onUnused), std::move(overrides),
                  &options.fromRecipe.options);
  return subcommand;
}

std::optional<int> parseCommandLine(CLI::App &app, int argc,
                                    const char *const *argv) {
  std::optional<int> status = 1;
  reportErrors([&] {
    try {
      app.parse(argc, argv);
      if (app.get_subcommands().empty())
        printDiagnostic(app.help());
      else
        status = std::nullopt;
    } catch (const CLI::Success &request) {
      status = app.exit(request);
    } catch (const CLI::ParseError &error) {
      fail("{}\nRun with --help to see the options.",
           explainMistake(app).value_or(error.what()));
    }
    return 0;
  });
  return status;
}

int runTrainer(int argc, const char *const *argv, Transport *transport) {
  return reportErrors([&] {
    keepHeapSmall();
    std::vector<const char *> arguments(argv, argv + argc);
    std::optional<HandedOver> handed = takeOver(arguments);
    Program program = handed ? handed->program : readOwnProgram();
    const schema::Recipe &recipe = program.getRecipe();
    CLI::App app(fmt::format(
        "A Cogway training binary: {}, {}, {}, batches of {}, up to {} tokens "
        "an example, for {}",
        recipe.task()->string_view(), recipe.precision()->string_view(),
        recipe.optimizer()->string_view(), recipe.batch_size(),
        recipe.max_length(), program->executable()->target()->string_view()));
    app.require_subcommand(0, 1);

    RunOptions options;
    UnusedSettingHandler onUnused;
    if (handed) {
      // The compiler has dealt with its own options, wherever they were given.
      app.allow_extras();
      options.compileSeconds = handed->compileSeconds;
      reportCompilerMemory(program, handed->compilerBytes);
    } else {
      onUnused = std::bind_front(checkCompileOption, std::cref(recipe));
    }
    Command chosen{};
    for (Command command : kCommands)
      addCommand(app, command, options, onUnused).callback([&chosen, command] {
        chosen = command;
      });
    setUpHelp(app, Tool::Trainer);
    if (std::optional<int> status = parseCommandLine(
            app, static_cast<int>(arguments.size()), arguments.data()))
      return *status;
    if (hasServers(program) && chosen != Command::Tokenize)
      return runWithServers(chosen, program, options, transport);
    refuseServerOptions(chosen, options);
    return runOnRanks(chosen, program, options, {argv, argv + argc},
                      handed.has_value());
  });
}

} // namespace cogway::runtime
