#include "runtime/Command/Help.h"

#include "runtime/Command/Groups.h"
#include "runtime/Support/Text.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace cogway::runtime {
namespace {

constexpr size_t kWidth = 80;
/// Where the descriptions of options and of commands start.
constexpr size_t kOptionColumn = 28, kCommandColumn = 12;

struct Usage {
  Tool tool;
  /// Separated by spaces: the commands whose help shows it, and `top`.
  std::string_view shownBy;
  std::string_view purpose;
  /// A command on each line, without the program's name.
  std::string_view lines;
};

constexpr auto kExamples = std::to_array<Usage>({
    {Tool::Compiler, "top train",
     "Fine-tune a classifier on a table with text and label columns",
     "train --model distilbert/distilbert-base-uncased --task classify --data "
     "train.csv --output run"},
    {Tool::Compiler, "top predict", "Label one text with the trained model",
     "predict --model run --text 'A warm and funny film'"},
    {Tool::Compiler, "predict", "Label each row of a file",
     "predict --model run --data test.csv > labels.jsonl"},
    {Tool::Compiler, "train",
     "Evaluate as it goes, and keep the model with the best F1 in run/best",
     "train --model FacebookAI/roberta-base --task classify --data train.csv "
     "--eval-data dev.csv --epochs 3 --eval-every 500 --keep-best eval_f1 "
     "--output run"},
    {Tool::Compiler, "top train", "Train a language model further on a text",
     "train --model openai-community/gpt2 --data book.txt --output run"},
    {Tool::Compiler, "top generate", "Sample from it",
     "generate --model run --prompt 'Once upon a time' --temperature 0.8"},
    {Tool::Compiler, "top train",
     "Train only LoRA adapters, on rows with a prompt and a completion",
     "train --model HuggingFaceTB/SmolLM2-135M-Instruct --lora-rank 8 --data "
     "pairs.jsonl --output run"},
    {Tool::Compiler, "generate", "Translate each line of a file",
     "generate --model run --data test.en --beams 4"},
    {Tool::Compiler, "eval", "Score a trained model on held-out data",
     "eval --model run --data test.csv"},
    {Tool::Compiler, "tokenize", "See the first batch as the model will",
     "tokenize --model openai-community/gpt2 --data book.txt --steps 1"},
    {Tool::Compiler, "top compile",
     "Build one file that trains on another machine",
     "compile --model openai-community/gpt2 --target x86-64-v3 -o trainer"},
    {Tool::Compiler, "plan", "See whether a batch fits, and draw its memory",
     "plan --model openai-community/gpt2 --batch-size 32 --svg memory.svg"},
    {Tool::Compiler, "import", "Edit a model as IR, and train that",
     "import --model config.json -o model.mlir\n"
     "train --model model.mlir --data book.txt --output run"},

    {Tool::Trainer, "top train", "Train. The same command resumes the run",
     "train --data train.jsonl --eval-data dev.jsonl --epochs 3 --output run"},
    {Tool::Trainer, "train", "Take the options from a recipe, but for one",
     "train --config recipe.toml --lr 1e-4"},
    {Tool::Trainer, "top eval", "Score the trained model on held-out data",
     "eval --init run --data test.jsonl"},
    {Tool::Trainer, "top predict", "Label one text, or each row of a file",
     "predict --init run --text 'A warm and funny film'\n"
     "predict --init run --data test.jsonl"},
    {Tool::Trainer, "top generate", "Continue a prompt, or translate it",
     "generate --init run --prompt 'Once upon a time'"},
    {Tool::Trainer, "tokenize", "See the first batch as the model will",
     "tokenize --data train.jsonl --steps 1"},
    {Tool::Trainer, "serve", "Start the only server, and a trainer for it",
     "serve --listen 127.0.0.1:7000 --output run &\n"
     "train --endpoints 127.0.0.1:7000 --data train.jsonl --output run"},
});

/// Adds `words` to `line`, and goes on in new lines that start with `indent`
/// spaces. All lines but the last end with `joint`.
std::string wrap(std::string line, std::span<const std::string_view> words,
                 size_t indent, std::string_view joint = "") {
  std::string text;
  for (bool isFirst = true; std::string_view word : words) {
    if (std::exchange(isFirst, false)) {
      line += word;
    } else if (line.size() + 1 + word.size() + joint.size() <= kWidth) {
      line += fmt::format(" {}", word);
    } else {
      text += fmt::format("{}{}\n", line, joint);
      line = std::string(indent, ' ').append(word);
    }
  }
  return text + line + '\n';
}

std::string formatParagraph(std::string_view text) {
  return wrap("", split(text, ' '), 0);
}

std::string formatRow(std::string_view name, std::string_view description,
                      size_t column) {
  std::string start = fmt::format("  {}  ", name);
  if (start.size() <= column)
    return wrap(fmt::format("{:{}}", start, column), split(description, ' '),
                column);
  return fmt::format("  {}\n", name) + formatRow("", description, column);
}

/// As a shell takes it. An option stays on the line of its value.
std::string formatCommand(std::string_view program, std::string_view command) {
  std::vector<std::string_view> parts;
  for (size_t end = 0; end != std::string_view::npos;) {
    end = command.find(" -");
    parts.push_back(command.substr(0, end));
    command.remove_prefix(end + 1);
  }
  return wrap(fmt::format("    {} ", program), parts, 8, " \\");
}

std::string formatExamples(Tool tool, std::string_view program,
                           std::string_view shownBy) {
  std::string text = "\nExamples:\n";
  for (const Usage &example : kExamples) {
    if (example.tool != tool ||
        std::ranges::count(split(example.shownBy, ' '), shownBy) == 0)
      continue;
    text += fmt::format("  {}:\n", example.purpose);
    for (std::string_view line : split(example.lines, '\n'))
      text += formatCommand(program, line);
  }
  return text;
}

std::string formatOption(const CLI::Option &option) {
  std::string name = option.get_name(false, true);
  std::string description = option.get_description();
  if (option.get_items_expected_max() > 0) {
    name += ' ' + option.get_type_name();
    if (option.get_items_expected_max() > 1)
      name += "...";
    if (!option.get_default_str().empty())
      description += ". By default " + option.get_default_str();
  }
  if (option.get_required())
    description += ". Required";
  return formatRow(name, description, kOptionColumn);
}

/// An option that has no group is an everyday one.
const char *findTitle(const CLI::Option &option) {
  const auto *title = std::ranges::find(group::kInOrder, option.get_group());
  return title == group::kInOrder.end() ? group::kEveryday : *title;
}

/// A command may accept options that only matter to training, so that one
/// command line serves both.
bool concerns(std::string_view title, std::string_view command) {
  bool runsAlone =
      command == "predict" || command == "generate" || command == "tokenize";
  if (title == group::kOptimizer)
    return !runsAlone && command != "eval";
  return !runsAlone ||
         (title != group::kDistribution && title != group::kServers);
}

std::string formatOptions(const CLI::App &command) {
  // The model comes first, and then what else a command cannot do without.
  std::multimap<int, const CLI::Option *> options;
  for (const CLI::Option *option : command.get_options())
    if (option != command.get_help_ptr())
      options.emplace(
          option->check_lname("model") || option->check_lname("task") ? 0
          : option->get_required()                                    ? 1
                                                                      : 2,
          option);
  std::string text;
  for (std::string_view title : group::kInOrder) {
    std::string rows;
    for (const auto &[rank, option] : options)
      if (findTitle(*option) == title)
        rows += formatOption(*option);
    if (!rows.empty() && concerns(title, command.get_name()))
      text += fmt::format("\n{}:\n{}", title, rows);
  }
  return text;
}

std::string formatHelp(const CLI::App &app, Tool tool) {
  const CLI::App *parent = app.get_parent();
  const std::string &program = (parent ? *parent : app).get_name();
  std::string text =
      formatParagraph(app.get_description() + '.') +
      fmt::format("\nUsage: {} {} [OPTIONS]\n", program,
                  parent ? app.get_name() : "COMMAND") +
      formatExamples(tool, program, parent ? app.get_name() : "top");
  if (parent)
    return text + formatOptions(app);
  text += "\nCommands:\n";
  for (const CLI::App *command : app.get_subcommands({}))
    text += formatRow(command->get_name(), command->get_description(),
                      kCommandColumn);
  return text + '\n' +
         formatParagraph(fmt::format(
             "Run `{} COMMAND --help` for a command's options{}.", program,
             app.get_version_ptr() ? ", or --version for the version" : ""));
}

} // namespace

void setUpHelp(CLI::App &app, Tool tool) {
  auto format = [tool](const CLI::App *shown, const std::string &,
                       CLI::AppFormatMode) { return formatHelp(*shown, tool); };
  app.formatter_fn(format);
  for (CLI::App *command : app.get_subcommands({}))
    command->formatter_fn(format);
}

} // namespace cogway::runtime
