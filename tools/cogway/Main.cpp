// The `cogway` command.

#include "cogway/Analysis/BlockPlanner.h"
#include "cogway/Driver/Driver.h"
#include "runtime/Command/CommandLine.h"
#include "runtime/Command/HandOver.h"
#include "runtime/Command/Numbers.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Files.h"
#include "runtime/Support/Stopwatch.h"
#include "runtime/Support/Text.h"

#include <CLI/CLI.hpp>

#include <map>

using namespace cogway::driver;
using namespace cogway::runtime;

static constexpr const char *kExamples = R"(Examples:
  Train a fresh model on the bytes of a text, then sample from it:
    cogway train --model config.json --data book.txt --output run --steps 1000
    cogway generate --model run --prompt 'Once upon a time'
  Fine-tune BERT on a table with text and label columns:
    cogway train --model bert/ --task classify --data train.tsv --output run
  See what a run would need, then build it as one file for another machine:
    cogway plan --model gpt2/ --batch-size 32 --micro-batch-size 4
    cogway compile --config recipe.toml --target x86-64-v3 -o trainer
    ./trainer train --config recipe.toml

Run `cogway COMMAND --help` for a command's options.)";

/// An unset shell variable must not pass for an option's absence.
static std::string checkNotEmpty(const std::string &value) {
  return value.empty() ? "the value is empty" : "";
}

static constexpr const char *kGroup = "Compile options";

template <typename Field>
static CLI::Option *addValue(CLI::App &command, const char *name,
                             const char *kind, Field &field, const char *help) {
  return command.add_option(name, field, help)
      ->type_name(kind)
      ->check(checkNotEmpty)
      ->group(kGroup);
}

static void addFlag(CLI::App &command, const char *name, bool &field,
                    const char *help) {
  command.add_flag(name, field, help)->group(kGroup);
}

static void addBytes(CLI::App &command, const char *name,
                     std::optional<int64_t> &field, const char *help) {
  command
      .add_option_function<std::string>(
          name, [&field](const std::string &text) { field = parseBytes(text); },
          help)
      ->type_name("BYTES")
      ->check([](const std::string &text) {
        return parseBytes(text) ? ""
                                : "'" + text + "' is not a size, such as 15GiB";
      })
      ->group(kGroup);
}

static void addRankOptions(CLI::App &command, CompileOptions &options) {
  constexpr int64_t kMostRanks = 65536;
  addNumber<int64_t>(command, "--ranks", options.ranks, 1, kMostRanks,
                     "Processes that share each batch. Unless mpirun or srun "
                     "has started them, they start on this machine")
      ->group(kGroup);
  addValue(command, "--strategy", "NAME", options.strategy,
           "single; all-reduce, which is the default for several ranks; or "
           "parameter-server, which is with --servers");
  addValue(command, "--transport", "NAME", options.transport,
           "What gradients travel as: f32, or bf16 for half the bytes")
      ->default_str("f32");
  addBytes(command, "--bucket-size", options.bucketBytes,
           "Most gradients in one message. By default a sixteenth of all, from "
           "1MiB to 32MiB");
  addFlag(
      command, "--shard-optimizer", options.shardsOptimizer,
      "Each rank keeps and updates only its share of the optimizer's state");
  addFlag(command, "--per-replica", options.isPerReplica,
          "As in Model Garden, each rank averages and clips by itself, and the "
          "results are summed");

  CompileOptions::Dgc &dgc = options.dgc;
  addFlag(command, "--dgc", dgc.isOn,
          "Deep Gradient Compression: send only the largest entries, and keep "
          "the rest for later");
  addNumbers(command, "--dgc-sparsity", dgc.sparsity, 0.0, 1.0,
             "The share that is not sent, at each stage of the ramp")
      ->default_str("0.999")
      ->group(kGroup);
  addCount(command, "--dgc-rampup-begin-step", dgc.beginStep, 0,
           "Steps without compression before the ramp")
      ->default_str("0")
      ->group(kGroup);
  addCount(command, "--dgc-rampup-steps", dgc.rampSteps, 1,
           "Steps that the stages share equally. The last then holds")
      ->default_str("1")
      ->group(kGroup);
  addCount(command, "--dgc-min-size", dgc.fewestElements, 1,
           "Fewest elements of a tensor that is compressed")
      ->default_str("16384")
      ->group(kGroup);
}

static void addServerOptions(CLI::App &command, CompileOptions &options) {
  constexpr int64_t kMostServers = 1024;
  addNumber<int64_t>(command, "--servers", options.servers, 0, kMostServers,
                     "Processes that hold and update the weights, for the "
                     "ranks to train against")
      ->group(kGroup);
  addFlag(command, "--async", options.isAsynchronous,
          "Servers update on each rank's gradient as it arrives");
  addFlag(command, "--no-slicing", options.keepsWhole,
          "Put each parameter on one server");
  addCount(command, "--min-block-size", options.minBlockSize,
           cogway::kSmallestBlock,
           "Fewest elements for each server that a parameter is cut over")
      ->default_str(std::to_string(cogway::kSmallestBlock))
      ->group(kGroup);
  addValue(command, "--placement", "NAME", options.placement,
           "How blocks find their servers: round-robin or hash")
      ->default_str("round-robin");
  addValue(command, "--sparse-table", "PATTERN", options.sparseTables,
           "Parameters whose gradient is only the rows that a batch looks up");
  addValue(
      command, "--distributed-table", "PATTERN", options.distributedTables,
      "One such that is dealt out to the servers by id, and trained by sgd");
  addFlag(
      command, "--lazy", options.isLazy,
      "Every optimizer leaves a table's other rows alone, as sgd and ftrl do");
}

/// The choices that shape the update. Its numbers are run options.
static void addUpdateChoices(CLI::App &command, CompileOptions &options) {
  addValue(command, "--optimizer", "NAME", options.optimizer,
           "adamw, adam, sgd, momentum, rmsprop, decayed-adagrad, ftrl or lamb")
      ->capture_default_str();
  addValue(command, "--adam-form", "NAME", options.adamForm,
           "pytorch adds epsilon after the bias correction, and tensorflow "
           "before it")
      ->default_str("pytorch");
  addValue(command, "--adam-epsilon", "NUMBER", options.adamEpsilon,
           "The epsilon of adamw, adam and lamb")
      ->default_str("1e-8");
  addFlag(command, "--nesterov", options.nesterov,
          "Nesterov's form of the momentum optimizer");
  addFlag(command, "--centered", options.centered,
          "rmsprop divides by the deviation, not the root mean square");
  addValue(command, "--decay", "KIND", options.decay,
           "How --weight-decay acts: decoupled, l2 or l1. By default decoupled "
           "for adamw, lamb and sgd, else l2");
  addValue(command, "--parameter-decay", "PATTERN=NUMBER",
           options.parameterDecays,
           "Replaces --weight-decay for the parameters that match");
  addValue(command, "--rate-multiplier", "PATTERN=NUMBER",
           options.rateMultipliers,
           "Multiplies the learning rate of the parameters that match");
  addValue(command, "--clip", "KIND", options.clip,
           "What is limited: global-norm, tensor-norm or value. By default the "
           "first, or with --dgc the second");
  addValue(command, "--clip-only", "PATTERN", options.clipOnly,
           "Clip only the parameters that match");
}

static void addCompileOptions(CLI::App &command, CompileOptions &options) {
  auto addText = [&](const char *name, const char *kind, std::string &field,
                     const char *help) {
    return addValue(command, name, kind, field, help)->capture_default_str();
  };
  auto addSize = [&](const char *name, auto &field, const char *help) {
    addSizeOption(command, name, field, help)->group(kGroup);
  };
  addText("--model", "PATH", options.model,
          "A Hugging Face folder, a config.json or bert_config.json alone for "
          "fresh weights, or a .mlir file")
      ->required();
  addText("--task", "NAME", options.task,
          "causal-lm, masked-lm, bert-pretrain, classify or translate. By "
          "default, that of the config's architectures");
  addSize("--num-labels", options.classCount,
          "Classes for classify. By default, the config's, or 2");
  addText("--precision", "NAME", options.precision,
          "f32; or bf16 or fp16, with f32 master weights. By default, the "
          "faster of f32 and bf16");
  addUpdateChoices(command, options);
  addValue(command, "--label-smoothing", "NUMBER", options.labelSmoothing,
           "The share of each target that is spread over the classes");
  addSize("--batch-size", options.batchSize,
          "Examples per optimizer step, over all ranks. By default 8, or all "
          "that fit in "
          "--batch-tokens");
  addSize("--batch-tokens", options.batchTokens,
          "Most tokens in an optimizer step, on each side of a translation");
  addSize("--micro-batch-size", options.microBatchSize,
          "Most examples in one pass; fewer need less memory. By default, as "
          "many as fit");
  addSize("--max-length", options.maxLength,
          "Most tokens in an example. By default, the model's limit");
  addSize("--max-tokens", options.maxTokens,
          "Most tokens in one pass. By default, a micro-batch of the longest "
          "examples");
  addSize("--max-predictions", options.maxPredictions,
          "Most masked tokens in an example. By default, --max-length");
  addSize("--cache-tokens", options.cacheTokens,
          "Tokens in the key-value cache, over all that is generated at once");
  addText("--recompute", "POLICY", options.recompute,
          "What the backward pass rebuilds, to save memory: auto, none, or a "
          "list of gelu, attention-dropout, layer and layer:N")
      ->delimiter(',')
      ->multi_option_policy(CLI::MultiOptionPolicy::Join);
  addBytes(command, "--memory-budget", options.memoryBudget,
           "Most memory for each rank, such as 15GiB. By default, its share of "
           "the machine's, or the GPU's");
  addRankOptions(command, options);
  addServerOptions(command, options);
  addText("--target", "NAME", options.target,
          "host, an LLVM CPU name such as x86-64-v3, cuda:sm_80 or cuda:sm_90");
  addText("--mode", "NAME", options.mode,
          "graph, or eager to run one op at a time for debugging");
  addText("--dump-ir", "FOLDER", options.dumpIR,
          "Write the IR after each phase of the compile")
      ->configurable(false);
}

/// A recipe's `output` is a run's folder, so it never reaches this option.
static CLI::Option *addOutputFile(CLI::App &command, std::string &path,
                                  const char *help) {
  return command.add_option("-o,--output", path, help)
      ->type_name("FILE")
      ->check(checkNotEmpty)
      ->configurable(false);
}

/// Only a program with servers carries gRPC.
static std::filesystem::path findStub(const CompileOptions &options) {
  return std::filesystem::read_symlink("/proc/self/exe")
      .replace_filename(options.servers > 0 ? "cogway-trainer-grpc"
                                            : "cogway-trainer");
}

int main(int argc, char **argv) {
  CLI::App app("Cogway compiles a Transformer's whole training step ahead of "
               "time, and runs it.",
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

  // After the subcommands, which would inherit it.
  app.footer(kExamples);
  if (std::optional<int> status = parseCommandLine(app, argc, argv))
    return *status;
  if (app.get_subcommands().empty()) {
    printDiagnostic(app.help());
    return 1;
  }
  options.fromRecipe = run.fromRecipe;
  return reportErrors(actions[app.get_subcommands().front()]);
}
