#include "runtime/Command/CommandLine.h"

#include "runtime/Command/RecipeFile.h"
#include "runtime/Command/Run.h"
#include "runtime/Package/Package.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

namespace cogway::runtime {
namespace {

constexpr std::array kCommands{Command::Train, Command::Eval,
                               Command::Generate};

/// A recipe may hold these even for a training binary, which has no such
/// options.
constexpr auto kCompileOptions = std::to_array<std::string_view>(
    {"model", "task", "precision", "optimizer", "batch-size",
     "micro-batch-size", "max-length", "max-tokens", "target"});

//===----------------------------------------------------------------------===//
// Run options
//===----------------------------------------------------------------------===//

// Upper limits that no real run meets, and that keep the arithmetic in range.
constexpr int64_t kMostSteps = 1'000'000'000'000;
constexpr double kLargestFactor = 1e30;
constexpr int kMostThreads = 4096;

/// Stricter than CLI11's own conversion, which takes "nan" to be in any range,
/// reads "010" as octal and wraps "-1" around.
template <typename Number>
Number parseNumber(const std::string &option, const std::string &text,
                   Number low, Number high) {
  Number value{};
  const char *end = text.data() + text.size();
  auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error == std::errc() && stop == end && value >= low && value <= high)
    return value;
  throw CLI::ValidationError(
      option,
      fmt::format("expected {} from {} to {}, but got '{}'",
                  std::is_integral_v<Number> ? "an integer" : "a number", low,
                  high, text));
}

template <typename Number, typename Field>
CLI::Option *addNumber(CLI::App &command, const std::string &name, Field &field,
                       Number low, Number high, const std::string &help) {
  CLI::Option *option = command.add_option_function<std::string>(
      name,
      [=, &field](const std::string &text) {
        field = parseNumber(name, text, low, high);
      },
      help);
  if constexpr (std::is_arithmetic_v<Field>)
    option->default_str(fmt::to_string(field));
  return option->type_name(std::is_integral_v<Number> ? "INT" : "FLOAT");
}

template <typename Field>
CLI::Option *addCount(CLI::App &command, const std::string &name, Field &field,
                      int64_t low, const std::string &help) {
  return addNumber(command, name, field, low, kMostSteps, help);
}

template <typename Field>
void addFactor(CLI::App &command, const std::string &name, Field &field,
               const std::string &help) {
  addNumber(command, name, field, 0.0, kLargestFactor, help);
}

CLI::Option *addFiles(CLI::App &command, const std::string &name,
                      std::vector<std::string> &field,
                      const std::string &help) {
  return command.add_option(name, field, help)->type_name("FILE");
}

CLI::Option *addFolder(CLI::App &command, const std::string &name,
                       std::string &field, const std::string &help) {
  // An unset shell variable must not pass for the option's absence.
  return command.add_option(name, field, help)
      ->type_name("FOLDER")
      ->check([](const std::string &path) {
        return path.empty() ? "the folder's name is empty" : "";
      });
}

void addSchedule(CLI::App &command, Schedule &schedule) {
  std::vector<std::string> names(kScheduleNames.begin(), kScheduleNames.end());
  command
      .add_option_function<std::string>(
          "--schedule",
          [&schedule](const std::string &name) {
            schedule =
                static_cast<Schedule>(std::ranges::find(kScheduleNames, name) -
                                      kScheduleNames.begin());
          },
          "How the learning rate falls after the warm-up")
      ->check(CLI::IsMember(names))
      ->default_str(std::string(getName(schedule)));
}

void addTrainOptions(CLI::App &command, RunOptions &options) {
  addFiles(command, "--data", options.data, "Files or globs to train on")
      ->required();
  addFiles(command, "--eval-data", options.evalData, "Held-out files or globs");
  addFolder(command, "--init", options.init, "Initial weights");
  addFolder(command, "--output", options.output,
            "Where results go. The same command resumes the run there")
      ->required();
  CLI::Option *steps =
      addCount(command, "--steps", options.steps, 1, "Optimizer steps");
  addNumber(command, "--epochs", options.epochs, 1e-6, 1e6,
            "Passes over the data")
      ->excludes(steps);
  command.add_flag("--drop-last", options.dropLast,
                   "Leave out each epoch's short last batch");
  command.add_flag("--no-shuffle", options.noShuffle,
                   "Take the examples in file order");
  addFactor(command, "--lr", options.learningRate,
            "Peak learning rate: by default 1e-3 for fresh weights, else 5e-5");
  addCount(command, "--warmup-steps", options.warmupSteps, 0,
           "Steps over which the learning rate rises from 0");
  addSchedule(command, options.schedule);
  addFactor(command, "--weight-decay", options.weightDecay,
            "Weight decay; it skips biases and norm weights");
  addFactor(command, "--clip-norm", options.clipNorm,
            "Limit on the global gradient norm; 0 for none");
  addCount(command, "--save-every", options.saveEvery, 0,
           "Steps between checkpoints: by default, five minutes' worth");
  addCount(command, "--eval-every", options.evalEvery, 0,
           "Steps between evaluations; 0 for only at the end");
  addCount(command, "--steps-per-loop", options.stepsPerLoop, 1,
           "Steps between writes of the metrics and the progress line");
  command.add_flag("--profile", options.profile,
                   "Print the time spent in each kernel");
}

void addTrainedWeights(CLI::App &command, RunOptions &options) {
  addFolder(command, "--init", options.init, "The weights to use");
  addFolder(command, "--output", options.output,
            "A finished run, whose weights to use instead");
}

void addEvalOptions(CLI::App &command, RunOptions &options) {
  addFiles(command, "--data", options.data, "Files or globs to evaluate on");
  addFiles(command, "--eval-data", options.evalData,
           "Files or globs to evaluate on instead");
  addTrainedWeights(command, options);
}

void addGenerateOptions(CLI::App &command, RunOptions &options) {
  CLI::Option *prompt = command.add_option_function<std::string>(
      "--prompt",
      [&options](const std::string &text) { options.prompt = text; },
      "Text to continue, as bytes");
  command
      .add_option_function<std::vector<std::string>>(
          "--prompt-ids",
          [&options](const std::vector<std::string> &ids) {
            for (const std::string &id : ids)
              options.promptIds.push_back(
                  parseNumber("--prompt-ids", id, 0, INT32_MAX));
          },
          "Token ids to continue, separated by commas or spaces")
      ->type_name("INT")
      ->delimiter(',')
      ->excludes(prompt);
  addCount(command, "--max-new-tokens", options.maxNewTokens, 0,
           "Tokens to generate");
  addFactor(command, "--temperature", options.temperature,
            "Divides the logits; 0 always takes the likeliest token");
  addCount(command, "--top-k", options.topK, 0,
           "Draw among this many of the likeliest tokens; 0 for all");
  addTrainedWeights(command, options);
}

CLI::App &addRunOptions(CLI::App &app, Command which, RunOptions &options) {
  CLI::App *command = nullptr;
  switch (which) {
  case Command::Train:
    command = app.add_subcommand("train", "Train the model, or resume a run");
    addTrainOptions(*command, options);
    break;
  case Command::Eval:
    command = app.add_subcommand("eval", "Print the model's loss on some data");
    addEvalOptions(*command, options);
    break;
  case Command::Generate:
    command = app.add_subcommand("generate", "Continue a prompt");
    addGenerateOptions(*command, options);
    break;
  }
  addNumber<uint64_t>(*command, "--seed", options.seed, 0, UINT32_MAX,
                      "Decides fresh weights, shuffling, dropout and sampling");
  addNumber(*command, "--threads", options.threads, 0, kMostThreads,
            "Threads; 0 for every usable core");
  return *command;
}

//===----------------------------------------------------------------------===//
// Recipes
//===----------------------------------------------------------------------===//

/// Pairs of options that a command accepts together, though it uses only the
/// second. If the command line gives the first, a recipe must not undo that by
/// giving the second.
using Overrides = std::vector<std::pair<std::string, std::string>>;

bool isKnownKey(const std::string &key) {
  CLI::App app;
  RunOptions unused;
  return std::ranges::count(kCompileOptions, key) != 0 ||
         std::ranges::any_of(kCommands, [&](Command command) {
           return addRunOptions(app, command, unused)
                      .get_option_no_throw("--" + key) != nullptr;
         });
}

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
      decided.insert(command.get_option(overriding));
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
                     Overrides overrides) {
  // CLI11 runs this before it checks what is required or excluded.
  auto apply = [&command, onUnused = std::move(onUnused),
                overrides = std::move(overrides)](const std::string &path) {
    std::set<const CLI::Option *> decided = findDecided(command, overrides);
    for (const RecipeSetting &setting : readRecipeFile(path)) {
      atPlace(setting.place, [&] {
        CLI::Option *option = command.get_option_no_throw("--" + setting.key);
        if (option && option->get_configurable()) {
          if (!decided.contains(option))
            setOption(*option, setting.values);
        } else if (!isKnownKey(setting.key)) {
          fail("unknown option '{}'", setting.key);
        } else if (onUnused) {
          onUnused(setting.key,
                   fmt::format("{}", fmt::join(setting.values, ",")));
        }
      });
    }
  };
  command
      .add_option_function<std::string>(
          "--config", apply, "A TOML recipe of options. The command line wins")
      ->type_name("FILE")
      ->configurable(false);
}

/// Refuses a recipe that asks for something other than what was compiled.
void checkCompileOption(const schema::Recipe &recipe, std::string_view key,
                        std::string_view value) {
  const std::map<std::string_view, std::string> compiled{
      {"task", recipe.task()->str()},
      {"precision", recipe.precision()->str()},
      {"optimizer", recipe.optimizer()->str()},
      {"batch-size", fmt::to_string(recipe.batch_size())},
      {"max-length", fmt::to_string(recipe.max_length())},
  };
  auto entry = compiled.find(key);
  if (entry != compiled.end() && entry->second != value)
    fail("{} is {}, but this trainer was compiled with {}", key, value,
         entry->second);
}

} // namespace

void addConfigOption(CLI::App &command, UnusedSettingHandler onUnused) {
  addConfigOption(command, std::move(onUnused), {});
}

CLI::Option *addSizeOption(CLI::App &command, const std::string &name,
                           int64_t &field, const std::string &help) {
  return addNumber(command, name, field, 1, INT32_MAX, help);
}

CLI::Option *addSizeOption(CLI::App &command, const std::string &name,
                           std::optional<int64_t> &field,
                           const std::string &help) {
  return addNumber(command, name, field, 1, INT32_MAX, help);
}

CLI::App &addCommand(CLI::App &app, Command command, RunOptions &options,
                     UnusedSettingHandler onUnused) {
  CLI::App &subcommand = addRunOptions(app, command, options);
  Overrides overrides;
  if (command != Command::Train)
    overrides = {{"--data", "--eval-data"}, {"--init", "--output"}};
  addConfigOption(subcommand, std::move(onUnused), std::move(overrides));
  return subcommand;
}

std::optional<int> parseCommandLine(CLI::App &app, int argc,
                                    const char *const *argv) {
  std::optional<int> status = 1;
  reportErrors([&] {
    try {
      app.parse(argc, argv);
      status = std::nullopt;
    } catch (const CLI::Success &request) {
      status = app.exit(request);
    } catch (const CLI::ParseError &error) {
      fail("{}\nRun with --help to see the options.", error.what());
    }
    return 0;
  });
  return status;
}

int runTrainer(int argc, const char *const *argv) {
  return reportErrors([&] {
    Program program = readOwnProgram();
    const schema::Recipe &recipe = program.getRecipe();
    CLI::App app(fmt::format(
        "A Cogway training binary: {}, {}, {}, batches of {}, up to {} tokens "
        "an example, for {}",
        recipe.task()->string_view(), recipe.precision()->string_view(),
        recipe.optimizer()->string_view(), recipe.batch_size(),
        recipe.max_length(), program->executable()->target()->string_view()));
    app.require_subcommand(1);

    RunOptions options;
    Command chosen{};
    for (Command command : kCommands)
      addCommand(app, command, options,
                 std::bind_front(checkCompileOption, std::cref(recipe)))
          .callback([&chosen, command] { chosen = command; });
    if (std::optional<int> status = parseCommandLine(app, argc, argv))
      return *status;
    return runCommand(chosen, program, options);
  });
}

} // namespace cogway::runtime
