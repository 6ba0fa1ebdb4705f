#include "runtime/Command/Mistakes.h"

#include "runtime/Command/CompileKeys.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Suggest.h"
#include "runtime/Support/Text.h"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace cogway::runtime {
namespace {

using Names = std::vector<std::string>;

/// What transformers' Trainer, its example scripts and PEFT call the options.
/// A value may follow Cogway's name.
constexpr auto kOtherSpellings =
    std::to_array<std::pair<std::string_view, std::string_view>>({
        {"bf16", "precision bf16"},
        {"block-size", "max-length"},
        {"dataloader-drop-last", "drop-last"},
        {"dataset", "data"},
        {"dataset-name", "data"},
        {"device", "target"},
        {"dtype", "precision"},
        {"eval-steps", "eval-every"},
        {"eval-strategy", "eval-every"},
        {"evaluation-strategy", "eval-every"},
        {"fp16", "precision fp16"},
        {"gradient-accumulation-steps", "micro-batch-size"},
        {"gradient-checkpointing", "recompute layer"},
        {"label-smoothing-factor", "label-smoothing"},
        {"learning-rate", "lr"},
        {"load-best-model-at-end", "keep-best"},
        {"logging-steps", "steps-per-loop"},
        {"lora-r", "lora-rank"},
        {"lr-scheduler-type", "schedule"},
        {"max-grad-norm", "clip-norm"},
        {"max-seq-length", "max-length"},
        {"max-source-length", "max-length"},
        {"max-steps", "steps"},
        {"max-target-length", "max-length"},
        {"metric-for-best-model", "keep-best"},
        {"model-name-or-path", "model"},
        {"nproc-per-node", "ranks"},
        {"num-beams", "beams"},
        {"num-epochs", "epochs"},
        {"num-train-epochs", "epochs"},
        {"optim", "optimizer"},
        {"output-dir", "output"},
        {"per-device-eval-batch-size", "batch-size"},
        {"per-device-train-batch-size", "batch-size"},
        {"prompt", "text"},
        {"resume-from-checkpoint", "output"},
        {"save-steps", "save-every"},
        {"save-strategy", "save-every"},
        {"save-total-limit", "keep-checkpoints"},
        {"target-modules", "lora-targets"},
        {"task-name", "task"},
        {"test-file", "data"},
        {"text", "prompt"},
        {"tokenizer-name", "tokenizer"},
        {"train-data", "data"},
        {"train-file", "data"},
        {"validation-file", "eval-data"},
        {"warmup-ratio", "warmup-steps"},
    });

bool has(const Names &names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

/// Without their dashes.
Names listOptions(const CLI::App &command) {
  Names names;
  for (const CLI::Option *option : command.get_options())
    std::ranges::copy(option->get_lnames(), std::back_inserter(names));
  return names;
}

/// The subcommands that have the option.
Names findOwners(const CLI::App &app, const std::string &name) {
  Names owners;
  for (const CLI::App *command : app.get_subcommands({}))
    if (has(listOptions(*command), name))
      owners.push_back(command->get_name());
  return owners;
}

Names listCompileOptions() {
  std::vector<std::string_view> names = split(kCompileOptions, ' ');
  return {names.begin(), names.end()};
}

/// Those of every command, and of the compiler.
const Names &listAllOptions() {
  static const Names kAll = [] {
    CLI::App app;
    RunOptions unused;
    Names keys = listCompileOptions();
    for (Command command : kCommands)
      std::ranges::copy(listOptions(addRunOptions(app, command, unused)),
                        std::back_inserter(keys));
    return keys;
  }();
  return kAll;
}

std::string withUnderscores(std::string name) {
  std::ranges::replace(name, '-', '_');
  return name;
}

/// Which of `names` was probably meant, perhaps with a value; or nothing.
std::string guessOption(std::string_view given, const Names &names) {
  Names spellings = names;
  std::map<std::string_view, std::string_view> meanings;
  for (auto [spelling, meaning] : kOtherSpellings) {
    if (!has(names, spelling) && has(names, split(meaning, ' ').front())) {
      spellings.emplace_back(spelling);
      meanings[spelling] = meaning;
    }
  }
  std::string closest = findClosest(given, spellings);
  return meanings.contains(closest) ? std::string(meanings[closest]) : closest;
}

std::string explainOption(const CLI::App &app, const CLI::App &command,
                          std::string_view word) {
  word = word.substr(0, word.find('='));
  std::string name(
      word.substr(std::min(word.find_first_not_of('-'), word.size())));
  Names own = listOptions(command), compiled = listCompileOptions(), all = own;
  all.insert(all.end(), compiled.begin(), compiled.end());
  std::string guess = guessOption(name, all);
  std::string_view meant = split(guess, ' ').front();
  Names owners = findOwners(app, name);

  if (!owners.empty() && !has(own, name))
    return fmt::format(
        "{} is an option of {}, not of {}{}", word, fmt::join(owners, ", "),
        command.get_name(),
        name == "text" || name == "prompt" ? suggest("--" + guess) : "");
  if (has(compiled, meant) && !has(own, meant))
    return fmt::format(
        "{} a compile option, which this training binary has built in. To "
        "change it, run `cogway compile` again",
        meant == name ? fmt::format("{} is", word)
                      : fmt::format("unknown option {}{} That is", word,
                                    suggest("--" + guess)));
  return fmt::format("unknown option {}{}", word,
                     suggest(guess.empty() ? "" : "--" + guess));
}

std::string explainCommand(const CLI::App &app, const std::string &word) {
  Names names;
  for (const CLI::App *command : app.get_subcommands({}))
    names.push_back(command->get_name());
  if (word.starts_with('-'))
    return fmt::format("a command must come before {}. The commands are {}",
                       word, fmt::join(names, ", "));
  if (word == "serve")
    return fmt::format(
        "serve is a command of a training binary: make one with `cogway "
        "compile --servers N`");
  std::string guess = word == "help" ? "--help" : findClosest(word, names);
  return fmt::format("unknown command '{}'{} The commands are {}", word,
                     guess.empty() ? "." : suggest(guess),
                     fmt::join(names, ", "));
}

} // namespace

std::optional<std::string> explainMistake(const CLI::App &app) {
  if (app.get_allow_extras())
    return std::nullopt;
  if (app.remaining_size() > 0)
    return explainCommand(app, app.remaining().front());
  for (const CLI::App *command : app.get_subcommands()) {
    if (command->remaining_size() == 0)
      continue;
    std::string word = command->remaining().front();
    if (word.starts_with('-'))
      return explainOption(app, *command, word);
    return fmt::format(
        "'{}' belongs to no option. A value follows its option's name, in "
        "quotes if it has spaces",
        word);
  }
  return std::nullopt;
}

void checkRecipeKey(const std::string &key) {
  const Names &keys = listAllOptions();
  if (!has(keys, key))
    fail("unknown option '{}'{}", key, suggest(guessOption(key, keys)));
}

void refuseKeyword(const CLI::App &command, const std::string &key) {
  if (has(listCompileOptions(), key))
    fail("--{} is a compile option, so the compiled model has it built in",
         key);
  if (has(listAllOptions(), key))
    fail("--{} is for another command", key);
  Names names = listOptions(command);
  std::ranges::copy(listCompileOptions(), std::back_inserter(names));
  std::string guess = guessOption(key, names);
  fail("unknown option '{}'{}", withUnderscores(key),
       suggest(guess.empty() ? "" : "--" + guess));
}

std::string spellAsKeywords(std::string_view message) {
  std::string spelt;
  for (size_t start = 0; (start = message.find("--")) != std::string::npos;) {
    size_t end = std::min(message.find_first_not_of(
                              "abcdefghijklmnopqrstuvwxyz0123456789-", start),
                          message.size());
    std::string name(message.substr(start + 2, end - start - 2));
    spelt += message.substr(0, start);
    // Elsewhere it is part of a path, the user's own text or a whole command.
    bool isOption =
        (spelt.empty() || spelt.back() == ' ' || spelt.back() == '(') &&
        (has(listAllOptions(), name) || name == "config" ||
         name == "dump-ir") &&
        std::ranges::count(spelt, '`') % 2 == 0;
    spelt += isOption ? '`' + withUnderscores(name) + '`' : "--" + name;
    message.remove_prefix(end);
  }
  return spelt.append(message);
}

} // namespace cogway::runtime
