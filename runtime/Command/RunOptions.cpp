#include "runtime/Command/RunOptions.h"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <limits>

namespace cogway::runtime {
namespace {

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

/// "KEY=LOW:HIGH", where either end may be left out.
Expectation parseExpectation(const std::string &text) {
  size_t equals = text.find('=');
  size_t colon = text.find(':', equals);
  if (equals == 0 || colon == std::string::npos)
    throw CLI::ValidationError(
        "--expect", fmt::format("expected KEY=LOW:HIGH, but got '{}'", text));
  auto parseEnd = [](const std::string &end, double low, double fallback) {
    return end.empty() ? fallback
                       : parseNumber("--expect", end, low, kLargestFactor);
  };
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  double low = parseEnd(text.substr(equals + 1, colon - equals - 1),
                        -kLargestFactor, -kInfinity);
  return {text.substr(0, equals), low,
          parseEnd(text.substr(colon + 1), low, kInfinity)};
}

void addTokenizer(CLI::App &command, RunOptions &options) {
  addFolder(command, "--tokenizer", options.tokenizer,
            "A tokenizer's folder or file, in place of the model's")
      ->type_name("PATH");
}

void addLanguages(CLI::App &command, RunOptions &options) {
  CLI::Option *source = command
                            .add_option("--source-lang", options.sourceLanguage,
                                        "The suffix of the files to translate "
                                        "from, or that text's key in a row")
                            ->type_name("NAME");
  command
      .add_option("--target-lang", options.targetLanguage,
                  "The same for the language to translate into")
      ->type_name("NAME")
      ->needs(source);
}

/// All that decides which examples each step takes.
void addDataOptions(CLI::App &command, RunOptions &options) {
  addFiles(command, "--data", options.data, "Files or globs to train on")
      ->required();
  addTokenizer(command, options);
  addLanguages(command, options);
  CLI::Option *steps =
      addCount(command, "--steps", options.steps, 1, "Optimizer steps");
  addNumber(command, "--epochs", options.epochs, 1e-6, 1e6,
            "Passes over the data")
      ->excludes(steps);
  addCount(command, "--steps-per-epoch", options.stepsPerEpoch, 1,
           "Makes an epoch this many steps, rather than one pass");
  command.add_flag("--drop-last", options.dropLast,
                   "Leave out each epoch's short last batch");
  command.add_flag("--no-shuffle", options.noShuffle,
                   "Take the examples in file order");
  addCount(command, "--shuffle-buffer", options.shuffleBuffer, 1,
           "TFRecords in the buffer that shuffles them");
}

void addInitialWeights(CLI::App &command, RunOptions &options) {
  CLI::Option *init =
      addFolder(command, "--init", options.init, "Initial weights");
  addFolder(command, "--init-encoder", options.init,
            "Initial weights for the encoder only; the heads start fresh")
      ->each(
          [&options](const std::string &) { options.initEncoderOnly = true; })
      ->excludes(init);
}

void addTrainOptions(CLI::App &command, RunOptions &options) {
  addDataOptions(command, options);
  addFiles(command, "--eval-data", options.evalData, "Held-out files or globs");
  addInitialWeights(command, options);
  addFolder(command, "--output", options.output,
            "Where results go. The same command resumes the run there")
      ->required();
  addFactor(command, "--lr", options.learningRate,
            "Peak learning rate: by default 1e-3 for fresh weights, else 5e-5");
  addCount(command, "--warmup-steps", options.warmupSteps, 0,
           "Steps over which the learning rate rises from 0");
  addSchedule(command, options.schedule);
  addFactor(command, "--end-lr", options.endLearningRate,
            "Where the model-garden schedule ends");
  addFactor(command, "--weight-decay", options.weightDecay,
            "Weight decay; it skips biases and norm weights");
  addFactor(command, "--clip-norm", options.clipNorm,
            "Limit on the global gradient norm; 0 for none");
  addCount(command, "--save-every", options.saveEvery, 0,
           "Steps between checkpoints: by default, five minutes' worth");
  command.add_flag("--save-every-epoch", options.saveEveryEpoch,
                   "At each epoch's end, write a checkpoint and the encoder");
  addCount(command, "--eval-every", options.evalEvery, 0,
           "Steps between evaluations; 0 for only at the end");
  addCount(command, "--steps-per-loop", options.stepsPerLoop, 1,
           "Steps between writes of the metrics and the progress line");
  command
      .add_option_function<std::vector<std::string>>(
          "--expect",
          [&options](const std::vector<std::string> &ranges) {
            for (const std::string &range : ranges)
              options.expectations.push_back(parseExpectation(range));
          },
          "Exit with status 2 unless this figure of the summary is in this "
          "range")
      ->type_name("KEY=LOW:HIGH");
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
  addTokenizer(command, options);
  addLanguages(command, options);
  addTrainedWeights(command, options);
}

void addGenerateOptions(CLI::App &command, RunOptions &options) {
  CLI::Option *prompt = command.add_option_function<std::string>(
      "--prompt",
      [&options](const std::string &text) { options.prompt = text; },
      "Text to continue or translate");
  CLI::Option *ids =
      command
          .add_option_function<std::vector<std::string>>(
              "--prompt-ids",
              [&options](const std::vector<std::string> &list) {
                for (const std::string &id : list)
                  options.promptIds.push_back(
                      parseNumber("--prompt-ids", id, 0, INT32_MAX));
              },
              "The same as token ids, separated by commas or spaces")
          ->type_name("INT")
          ->delimiter(',')
          ->excludes(prompt);
  // A recipe's `data` is for training.
  addFiles(command, "--data", options.data,
           "Text files, with a prompt on each line")
      ->excludes(prompt)
      ->excludes(ids)
      ->configurable(false);
  addTokenizer(command, options);
  addCount(command, "--max-new-tokens", options.maxNewTokens, 0,
           "Most tokens to generate");
  addFactor(command, "--temperature", options.temperature,
            "Divides the logits; 0 always takes the likeliest token. By "
            "default 1, or 0 for a translation");
  addCount(command, "--top-k", options.topK, 0,
           "Draw among this many of the likeliest tokens; 0 for all");
  addNumber<int64_t>(
      command, "--beams", options.beams, 1, 256,
      "Search for the likeliest sequence with this many hypotheses");
  addNumber(
      command, "--length-penalty", options.lengthPenalty, -10.0, 10.0,
      "A finished hypothesis's score is divided by its length to this power");
  addTrainedWeights(command, options);
}

} // namespace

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
    command = app.add_subcommand("generate", "Continue a prompt, or translate");
    addGenerateOptions(*command, options);
    break;
  case Command::Tokenize:
    command = app.add_subcommand(
        "tokenize", "Print the examples that training would see, as tokens");
    addDataOptions(*command, options);
    addInitialWeights(*command, options);
    break;
  }
  addNumber<uint64_t>(
      *command, "--seed", options.seed, 0, UINT32_MAX,
      "Decides fresh weights, shuffling, masks, dropout and sampling");
  addNumber(*command, "--threads", options.threads, 0, kMostThreads,
            "Threads; 0 for every usable core");
  return *command;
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

} // namespace cogway::runtime
