#include "cogway/Driver/Driver.h"

#include "lib/Driver/Compilation.h"
#include "lib/Driver/Exchange.h"
#include "runtime/ABI/Names.h"
#include "runtime/Collectives/Launcher.h"
#include "runtime/Data/Classes.h"
#include "runtime/Inference/Predict.h"
#include "runtime/Model/ClassNames.h"
#include "runtime/Package/Package.h"
#include "runtime/Training/Recorded.h"
#include "runtime/Weights/Adapters.h"

#include "runtime/Support/Self.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

using namespace cogway::abi::entry;
using cogway::runtime::Command;

namespace cogway::driver {

static constexpr std::array kTrainEntries{
    abi::entry::kInit, kStep, kDenseStep,   kAccumulate,
    kUpdate,           kEval, kStepLookups, kEvalLookups};

/// Gives each of `@model`'s arguments a line, where the printer gives them all
/// one.
static std::string breakArguments(llvm::StringRef text) {
  constexpr llvm::StringLiteral kStart = "\n  func.func @model(";
  size_t start = text.find(kStart) + kStart.size();
  std::string broken = text.take_front(start).str();
  auto [header, body] = text.drop_front(start).split('\n');
  // The printer escapes a quote inside a string as a number.
  bool inString = false;
  for (char c : header) {
    inString ^= c == '"';
    if (c == '%' && !inString) {
      if (broken.ends_with(' '))
        broken.pop_back();
      broken += "\n      ";
    }
    broken += c;
  }
  return broken + '\n' + body.str();
}

std::string importModel(const CompileOptions &options) {
  Settings checked(options);
  Workspace workspace(options);
  return breakArguments(print(*loadSource(workspace, options).module,
                              mlir::OpPrintingFlags().printNameLocAsPrefix()));
}

Plan planTraining(const CompileOptions &options) {
  return Compilation(options).plan(kTrainEntries);
}

/// Both this process and the trainer's stub are of the host's architecture.
static void checkArchitecture(const Machine &machine) {
  std::string host =
      llvm::Triple(llvm::sys::getProcessTriple()).getArchName().str();
  if (!machine.gpu && machine.architecture != host)
    runtime::fail("--target {0} is an {1} CPU, but this Cogway was built for "
                  "{2}. Use one built for {1}",
                  machine.name, machine.architecture, host);
}

/// Some defaults depend on the machine, and a run may resume on another.
static void reuseRecorded(const std::filesystem::path &output,
                          CompileOptions &options) {
  runtime::Recorded recorded = runtime::readRecorded(output);
  if (options.precision.empty())
    options.precision = recorded.precision;
  options.dgc.isResumed = recorded.isCompressed;
  // Eager mode needs more memory, and is not after the same bits.
  if (options.microBatchSize || options.mode == "eager" ||
      options.ranks != recorded.ranks)
    return;
  options.microBatchSize = recorded.microBatchSize;
  if (!options.maxTokens)
    options.maxTokens = recorded.maxTokens;
}

/// A recipe's sizes are for training. Generating takes one prompt at a time, or
/// some dozens from a file.
static void sizeForGeneration(const runtime::RunOptions &run,
                              CompileOptions &options) {
  constexpr int64_t kPromptsAtOnce = 64, kCacheForMany = 16384;
  options.batchSize = run.data.empty() ? 1 : kPromptsAtOnce;
  options.batchTokens = options.maxTokens = options.microBatchSize =
      std::nullopt;
  options.leastCacheTokens = run.data.empty() ? 0 : kCacheForMany;
  options.beams = run.beams;
}

/// A recipe's sizes are for training. One text and a file of them share a
/// program, so the second needs no compile.
static void sizeForPrediction(CompileOptions &options) {
  constexpr int64_t kTextsAtOnce = 64;
  for (auto [name, size] :
       {std::pair("--batch-size", &options.batchSize),
        std::pair("--batch-tokens", &options.batchTokens),
        std::pair("--micro-batch-size", &options.microBatchSize),
        std::pair("--max-tokens", &options.maxTokens)})
    if (options.fromRecipe.options.contains(name))
      size->reset();
  options.batchSize = options.batchSize.value_or(kTextsAtOnce);
}

/// How many classes the head needs for what `command` reads, or 0 to leave it.
static int64_t countClasses(Command command, const Source &source,
                            const runtime::RunOptions &run) {
  if (command != Command::Train && command != Command::Tokenize)
    return std::ssize(
        runtime::readClassNames(run.output.empty() ? run.init : run.output));
  std::vector<std::string> known =
      runtime::readClassNames(run.initEncoderOnly ? "" : run.init);
  if (run.data.empty())
    return std::ssize(known);
  return std::ssize(runtime::findClasses(
      run.data, runtime::parseTask(source.limits.task), run.columns,
      known.size() < 2 ? source.classes : known, run.threads));
}

/// The task, and so whether there are classes, is known only after an import.
static std::unique_ptr<Compilation> importFor(Command command,
                                              CompileOptions &options,
                                              const runtime::RunOptions &run) {
  auto compilation = std::make_unique<Compilation>(options);
  const Source &source = compilation->getSource();
  runtime::Task task = runtime::parseTask(source.limits.task);
  if (command == Command::Predict)
    runtime::checkPredicts(task, run);
  if (!hasClasses(task) || options.classCount || options.modelText ||
      options.model.ends_with(".mlir"))
    return compilation;
  int64_t count = countClasses(command, source, run);
  if (count == 0 || count == std::ssize(source.classes))
    return compilation;
  options.classCount = count;
  compilation.reset();
  return std::make_unique<Compilation>(options);
}

static std::vector<uint8_t> compile(Compilation &compilation, Entries entries,
                                    bool withWeights) {
  checkArchitecture(compilation.getMachine());
  return compilation.compile(entries, withWeights);
}

std::vector<uint8_t> compileForCommand(CompileOptions &options, Command command,
                                       const runtime::RunOptions &run) {
  bool withWeights = run.init.empty();
  std::vector<const char *> entries{abi::entry::kInit};
  options.localRanks = runtime::findLaunchedNeighbours();
  if (command != Command::Train) {
    // A recipe's ranks and servers may be those of a whole cluster.
    if (command != Command::Eval ||
        options.fromRecipe.options.contains("--servers"))
      options.servers = 0;
    dropExchange(options);
    // Adapters are merged as they load.
    options.lora = {};
    options.frozen.clear();
    if (command == Command::Generate || command == Command::Predict ||
        options.fromRecipe.options.contains("--ranks"))
      options.ranks = 1;
  }
  switch (command) {
  case Command::Train:
    entries.assign(kTrainEntries.begin(), kTrainEntries.end());
    reuseRecorded(run.output, options);
    options.replacesHead = true;
    break;
  case Command::Eval:
    entries.insert(entries.end(), {kEval, kEvalLookups});
    withWeights &= run.output.empty();
    break;
  case Command::Predict:
    entries.push_back(kPredict);
    withWeights &= run.output.empty();
    sizeForPrediction(options);
    break;
  case Command::Generate:
    entries.insert(entries.end(), {kDecode, kExtend});
    withWeights &= run.output.empty();
    sizeForGeneration(run, options);
    break;
  case Command::Serve:
  case Command::Tokenize:
    // It reads only the recipe and the bounds.
    entries.clear();
    withWeights = false;
    break;
  }
  // They need the model's own weights too.
  withWeights |= !run.init.empty() && runtime::hasAdapters(run.init);
  return compile(*importFor(command, options, run), entries, withWeights);
}

void adaptToRun(CompileOptions &options, const runtime::RunOptions &run) {
  options.replacesHead = true;
  if (!run.output.empty())
    reuseRecorded(run.output, options);
  if (!run.data.empty() || !run.init.empty())
    importFor(Command::Train, options, run);
}

std::vector<uint8_t> compileWhole(const CompileOptions &options,
                                  bool withWeights) {
  auto entries = llvm::to_vector(kTrainEntries);
  entries.append({kPredict, kDecode, kExtend});
  Compilation compilation(options);
  return compile(compilation, entries, withWeights);
}

std::filesystem::path findStub(const CompileOptions &options) {
  return runtime::findProgramFolder() /
         (options.servers > 0 ? "cogway-trainer-grpc" : "cogway-trainer");
}

void compileTrainer(const CompileOptions &options,
                    const std::filesystem::path &stub,
                    const std::filesystem::path &output) {
  runtime::writeTrainer(stub, compileWhole(options, /*withWeights=*/true),
                        output);
}

} // namespace cogway::driver
