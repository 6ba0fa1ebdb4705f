#include "tools/cogway/CompileOptions.h"

#include "cogway/Analysis/BlockPlanner.h"
#include "runtime/Command/Groups.h"
#include "runtime/Command/Numbers.h"

using namespace cogway::runtime;

namespace cogway::driver {
namespace {

template <typename Field>
CLI::Option *addValue(CLI::App &command, const char *name, const char *kind,
                      Field &field, const char *help) {
  return command.add_option(name, field, help)
      ->type_name(kind)
      ->check(checkNotEmpty);
}

void addBytes(CLI::App &command, const char *name,
              std::optional<int64_t> &field, const char *help) {
  command
      .add_option_function<std::string>(
          name, [&field](const std::string &text) { field = parseBytes(text); },
          help)
      ->type_name("BYTES")
      ->check([](const std::string &text) {
        return parseBytes(text) ? ""
                                : "'" + text + "' is not a size, such as 15GiB";
      });
}

void addFreezingOptions(CLI::App &command, CompileOptions &options) {
  startGroup(command, group::kFineTuning);
  constexpr int64_t kMostRank = 4096;
  CompileOptions::Lora &lora = options.lora;
  addNumber<int64_t>(command, "--lora-rank", lora.rank, 1, kMostRank,
                     "Train only low-rank adapters, such as of rank 8, and any "
                     "classifier");
  addNumber(command, "--lora-alpha", lora.alpha, 1e-6, 1e6,
            "An adapter's scale, times its rank. By default twice the rank");
  addNumber(command, "--lora-dropout", lora.dropout, 0.0, 0.99,
            "The dropout rate on an adapter's input")
      ->default_str("0");
  addValue(command, "--lora-targets", "NAME", lora.targets,
           "The linear layers that get adapters, such as q_proj,v_proj. By "
           "default, all but the head")
      ->delimiter(',');
  command.add_flag("--lora-merge", lora.merges,
                   "Save the whole model with its adapters merged, as well as "
                   "the adapters");
  addValue(command, "--freeze", "PATTERN", options.frozen,
           "Parameters that are not trained, such as '*embeddings*'");
}

void addRankOptions(CLI::App &command, CompileOptions &options) {
  startGroup(command, group::kDistribution);
  constexpr int64_t kMostRanks = 65536;
  addNumber<int64_t>(command, "--ranks", options.ranks, 1, kMostRanks,
                     "Processes that share each batch. Unless mpirun or srun "
                     "has started them, they start on this machine");
  addValue(command, "--strategy", "NAME", options.strategy,
           "single; all-reduce, which is the default for several ranks; or "
           "parameter-server, which is with --servers");
  addValue(command, "--transport", "NAME", options.transport,
           "What gradients travel as: f32, or bf16 for half the bytes")
      ->default_str("f32");
  addBytes(command, "--bucket-size", options.bucketBytes,
           "Most gradients in one message. By default a sixteenth of all, from "
           "1MiB to 32MiB");
  command.add_flag(
      "--shard-optimizer", options.shardsOptimizer,
      "Each rank keeps and updates only its share of the optimizer's state");
  command.add_flag(
      "--per-replica", options.isPerReplica,
      "As in Model Garden, each rank averages and clips by itself, and the "
      "results are summed");

  CompileOptions::Dgc &dgc = options.dgc;
  command.add_flag(
      "--dgc", dgc.isOn,
      "Deep Gradient Compression: send only the largest entries, and keep "
      "the rest for later");
  addNumbers(command, "--dgc-sparsity", dgc.sparsity, 0.0, 1.0,
             "The share that is not sent, at each stage of the ramp")
      ->default_str("0.999");
  addCount(command, "--dgc-rampup-begin-step", dgc.beginStep, 0,
           "Steps without compression before the ramp")
      ->default_str("0");
  addCount(command, "--dgc-rampup-steps", dgc.rampSteps, 1,
           "Steps that the stages share equally. The last then holds")
      ->default_str("1");
  addCount(command, "--dgc-min-size", dgc.fewestElements, 1,
           "Fewest elements of a tensor that is compressed")
      ->default_str("16384");
}

void addServerOptions(CLI::App &command, CompileOptions &options) {
  startGroup(command, group::kServers);
  constexpr int64_t kMostServers = 1024;
  addNumber<int64_t>(command, "--servers", options.servers, 0, kMostServers,
                     "Processes that hold and update the weights, for the "
                     "ranks to train against");
  command.add_flag("--async", options.isAsynchronous,
                   "Servers update on each rank's gradient as it arrives");
  command.add_flag("--no-slicing", options.keepsWhole,
                   "Put each parameter on one server");
  addCount(command, "--min-block-size", options.minBlockSize,
           cogway::kSmallestBlock,
           "Fewest elements for each server that a parameter is cut over")
      ->default_str(std::to_string(cogway::kSmallestBlock));
  addValue(command, "--placement", "NAME", options.placement,
           "How blocks find their servers: round-robin or hash")
      ->default_str("round-robin");
  addValue(command, "--sparse-table", "PATTERN", options.sparseTables,
           "Parameters whose gradient is only the rows that a batch looks up");
  addValue(
      command, "--distributed-table", "PATTERN", options.distributedTables,
      "One such that is dealt out to the servers by id, and trained by sgd");
  command.add_flag(
      "--lazy", options.isLazy,
      "Every optimizer leaves a table's other rows alone, as sgd and ftrl do");
}

/// The choices that shape the update. Its numbers are run options.
void addUpdateChoices(CLI::App &command, CompileOptions &options) {
  startGroup(command, group::kOptimizer);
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
  command.add_flag("--nesterov", options.nesterov,
                   "Nesterov's form of the momentum optimizer");
  command.add_flag(
      "--centered", options.centered,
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

void addEverydayOptions(CLI::App &command, CompileOptions &options) {
  startGroup(command, group::kEveryday);
  addValue(command, "--model", "NAME", options.model,
           "A hub name or a Hugging Face folder; a config.json or "
           "bert_config.json alone, for fresh weights; or a .mlir file")
      ->required();
  addValue(command, "--task", "NAME", options.task,
           "causal-lm, masked-lm, bert-pretrain, classify, classify-tokens, "
           "regress or translate. By default, that of the config's "
           "architectures");
  addSizeOption(command, "--batch-size", options.batchSize,
                "Examples per optimizer step, over all ranks. By default 8, or "
                "all that fit in --batch-tokens");
  addSizeOption(command, "--max-length", options.maxLength,
                "Most tokens in an example. By default, the model's limit");
}

void addModelOptions(CLI::App &command, CompileOptions &options) {
  startGroup(command, group::kModel);
  addSizeOption(command, "--num-labels", options.classCount,
                "Classes for classify and classify-tokens. By default, those "
                "of the data");
  addValue(command, "--label-smoothing", "NUMBER", options.labelSmoothing,
           "The share of each target that is spread over the classes");
  addSizeOption(command, "--max-predictions", options.maxPredictions,
                "Most masked tokens in an example. By default, --max-length");
}

void addMachineOptions(CLI::App &command, CompileOptions &options) {
  startGroup(command, group::kMachine);
  addValue(command, "--target", "NAME", options.target,
           "host, an LLVM CPU name such as x86-64-v3, cuda:sm_80 or cuda:sm_90")
      ->capture_default_str();
  addValue(command, "--precision", "NAME", options.precision,
           "f32; or bf16 or fp16, with f32 master weights. By default, the "
           "faster of f32 and bf16");
  addBytes(command, "--memory-budget", options.memoryBudget,
           "Most memory for each rank, such as 15GiB. By default, its share of "
           "the machine's, or the GPU's");
  addSizeOption(command, "--batch-tokens", options.batchTokens,
                "Most tokens in an optimizer step, on each side of a "
                "translation");
  addSizeOption(command, "--micro-batch-size", options.microBatchSize,
                "Most examples in one pass; fewer need less memory. By "
                "default, as many as fit");
  addSizeOption(command, "--max-tokens", options.maxTokens,
                "Most tokens in one pass. By default, a micro-batch of the "
                "longest examples");
  addSizeOption(command, "--cache-tokens", options.cacheTokens,
                "Tokens in the key-value cache, over all that is generated at "
                "once");
  addValue(command, "--recompute", "POLICY", options.recompute,
           "What the backward pass rebuilds, to save memory: auto, none, or a "
           "list of gelu, attention-dropout, layer and layer:N")
      ->capture_default_str()
      ->delimiter(',')
      ->multi_option_policy(CLI::MultiOptionPolicy::Join);
}

void addDebuggingOptions(CLI::App &command, CompileOptions &options) {
  startGroup(command, group::kDebugging);
  addValue(command, "--mode", "NAME", options.mode,
           "graph, or eager to run one op at a time")
      ->capture_default_str();
  addValue(command, "--dump-ir", "FOLDER", options.dumpIR,
           "Write the IR after each phase of the compile")
      ->configurable(false);
}

} // namespace

std::string checkNotEmpty(const std::string &value) {
  return value.empty() ? "the value is empty" : "";
}

void addCompileOptions(CLI::App &command, CompileOptions &options) {
  addEverydayOptions(command, options);
  addModelOptions(command, options);
  addFreezingOptions(command, options);
  addMachineOptions(command, options);
  addUpdateChoices(command, options);
  addRankOptions(command, options);
  addServerOptions(command, options);
  addDebuggingOptions(command, options);
}

} // namespace cogway::driver
