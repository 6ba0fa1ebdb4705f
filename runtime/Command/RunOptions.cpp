#include "runtime/Command/RunOptions.h"

#include "runtime/Command/ColumnOptions.h"
#include "runtime/Command/Groups.h"
#include "runtime/Command/Numbers.h"
#include "runtime/Command/UpdateOptions.h"

#include <limits>

namespace cogway::runtime {
namespace {

constexpr int kMostThreads = 4096;

CLI::Option *addFiles(CLI::App &command, const std::string &name,
                      std::vector<std::string> &field,
                      const std::string &help) {
  return command.add_option(name, field, help)->type_name("FILE");
}

CLI::Option *addText(CLI::App &command, const std::string &name,
                     std::optional<std::string> &field,
                     const std::string &help) {
  return command.add_option_function<std::string>(
      name, [&field](const std::string &text) { field = text; }, help);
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
      ->type_name("PATH")
      ->group(group::kData);
}

/// How the files of a data set are read.
void addReadingOptions(CLI::App &command, RunOptions &options) {
  startGroup(command, group::kData);
  addColumnOptions(command, options);
  addTokenizer(command, options);
}

/// All that decides which examples each step takes.
void addDataOptions(CLI::App &command, RunOptions &options) {
  addFiles(command, "--data", options.data,
           "Files or globs to train on: CSV, TSV, JSON Lines, Parquet, text or "
           "TFRecords")
      ->required();
  CLI::Option *steps = addCount(command, "--steps", options.steps, 1,
                                "Optimizer steps, in place of --epochs");
  addNumber(command, "--epochs", options.epochs, 1e-6, 1e6,
            "Passes over the data")
      ->excludes(steps);
  addReadingOptions(command, options);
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
  startGroup(command, group::kModel);
  CLI::Option *init = addFolder(command, "--init", options.init,
                                "Initial weights, in place of the model's own");
  addFolder(command, "--init-encoder", options.init,
            "Initial weights for the encoder only; the heads start fresh")
      ->each(
          [&options](const std::string &) { options.initEncoderOnly = true; })
      ->excludes(init);
}

void addStopOnNonFinite(CLI::App &command, RunOptions &options) {
  startGroup(command, group::kDebugging);
  command.add_flag("--stop-on-non-finite", options.stopOnNonFinite,
                   "In eager mode, stop at the first op that gives a NaN or an "
                   "infinity");
}

void addCheckpointOptions(CLI::App &command, RunOptions &options) {
  startGroup(command, group::kCheckpoints);
  addCount(command, "--eval-every", options.evalEvery, 0,
           "Steps between evaluations; 0 for only at the end");
  addText(command, "--keep-best", options.keepBest,
          "With --eval-every, the figure that chooses the model to keep in "
          "best/, such as eval_f1; or none")
      ->type_name("KEY")
      ->default_str("eval_loss");
  addCount(command, "--save-every", options.saveEvery, 0,
           "Steps between checkpoints: by default, five minutes' worth");
  command.add_flag("--save-every-epoch", options.saveEveryEpoch,
                   "At each epoch's end, write a checkpoint and the encoder");
  addCount(command, "--keep-checkpoints", options.keepCheckpoints, 1,
           "How many of the newest checkpoints to keep");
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
}

void addTrainOptions(CLI::App &command, RunOptions &options) {
  addDataOptions(command, options);
  startGroup(command, group::kEveryday);
  addFiles(command, "--eval-data", options.evalData,
           "Held-out files or globs, to evaluate on");
  addFolder(command, "--output", options.output,
            "Where results go. The same command resumes the run there")
      ->required();
  addInitialWeights(command, options);
  addUpdateOptions(command, options);
  addCheckpointOptions(command, options);
  addStopOnNonFinite(command, options);
  command.add_flag("--profile", options.profile,
                   "Print the time in each kernel, and write a Chrome trace");
  command
      .add_option("--dump", options.dump,
                  "In eager mode, write the tensors with these names to dumps/")
      ->type_name("PATTERN");
  addCount(command, "--dump-every", options.dumpEvery, 1, "Steps between dumps")
      ->needs("--dump");
}

void addTrainedWeights(CLI::App &command, RunOptions &options) {
  startGroup(command, group::kEveryday);
  addFolder(command, "--init", options.init,
            "The weights to use, in place of the model's own");
  addFolder(command, "--output", options.output,
            "A finished run, whose weights to use instead");
}

void addEvalOptions(CLI::App &command, RunOptions &options) {
  addFiles(command, "--data", options.data, "Files or globs to evaluate on");
  addFiles(command, "--eval-data", options.evalData,
           "Files or globs to evaluate on instead");
  addReadingOptions(command, options);
  addTrainedWeights(command, options);
  addStopOnNonFinite(command, options);
}

void addPredictOptions(CLI::App &command, RunOptions &options) {
  CLI::Option *text =
      addText(command, "--text", options.text, "One text to predict for");
  addText(command, "--text-pair", options.textPair,
          "Its second part, for a model of pairs")
      ->needs(text);
  // A recipe's `data` is for training.
  addFiles(command, "--data", options.data,
           "Files or globs of any format. They need no labels")
      ->excludes(text)
      ->configurable(false);
  addReadingOptions(command, options);
  addTrainedWeights(command, options);
}

void addGenerateOptions(CLI::App &command, RunOptions &options) {
  CLI::Option *prompt = addText(command, "--prompt", options.prompt,
                                "Text to continue or translate");
  CLI::Option *ids =
      addNumbers(command, "--prompt-ids", options.promptIds, 0, INT32_MAX,
                 "The same as token ids, separated by commas or spaces")
          ->excludes(prompt);
  // A recipe's `data` is for training.
  addFiles(command, "--data", options.data,
           "Text files, with a prompt on each line")
      ->excludes(prompt)
      ->excludes(ids)
      ->configurable(false);
  addSourcePrefix(command, options);
  addTokenizer(command, options);
  startGroup(command, group::kDecoding);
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

void addTls(CLI::App &command, RunOptions &options) {
  std::array<CLI::Option *, 3> all{
      command.add_option(
          "--tls-ca", options.tlsAuthority,
          "The authority whose certificates trainers and servers accept"),
      command.add_option("--tls-cert", options.tlsCertificate,
                         "This process's certificate"),
      command.add_option("--tls-key", options.tlsKey, "Its private key")};
  for (size_t index = 0; index < all.size(); ++index)
    all[index]->type_name("PEM")->needs(all[(index + 1) % all.size()]);
}

void addRank(CLI::App &command, RunOptions &options, const std::string &what) {
  addNumber(command, "--rank", options.rank, 0, INT32_MAX,
            "Which " + what +
                " this is, from 0. By default mpirun's or srun's number, or 0")
      ->configurable(false);
}

void addClusterOptions(CLI::App &command, RunOptions &options) {
  startGroup(command, group::kServers);
  command
      .add_option(
          "--endpoints", options.endpoints,
          "Each parameter server's address, in order. Without it, the whole "
          "job starts on this machine")
      ->type_name("HOST:PORT")
      ->delimiter(',');
  addRank(command, options, "trainer");
  addTls(command, options);
}

void addServeOptions(CLI::App &command, RunOptions &options) {
  command
      .add_option("--listen", options.listen,
                  "The address to listen on. Port 0 is any that is free. All "
                  "but loopback needs TLS")
      ->type_name("HOST:PORT")
      ->capture_default_str();
  addRank(command, options, "server");
  addFolder(
      command, "--output", options.output,
      "The trainers' output folder, for this server's slices of checkpoints");
  addTls(command, options);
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
    command = app.add_subcommand(
        "eval", "Print the model's loss and other figures on some data");
    addEvalOptions(*command, options);
    break;
  case Command::Predict:
    command = app.add_subcommand(
        "predict", "Print the label, number or tags of each input, as JSON");
    addPredictOptions(*command, options);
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
  case Command::Serve:
    command =
        app.add_subcommand("serve", "Be one of a job's parameter servers");
    addServeOptions(*command, options);
    break;
  }
  if (which == Command::Train || which == Command::Eval)
    addClusterOptions(*command, options);
  startGroup(*command, group::kEveryday);
  if (which != Command::Serve && which != Command::Predict)
    addNumber<uint64_t>(
        *command, "--seed", options.seed, 0, UINT32_MAX,
        "Decides fresh weights, shuffling, masks, dropout and sampling");
  startGroup(*command, group::kMachine);
  addNumber(*command, "--threads", options.threads, 0, kMostThreads,
            "Threads; 0 for every usable core");
  startGroup(*command, group::kDistribution);
  if (which == Command::Train || which == Command::Eval ||
      which == Command::Serve)
    addNumber(*command, "--peer-timeout", options.peerTimeout, 0.1, 1e6,
              "Seconds that a rank waits for the others before it gives up");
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
