#include "lib/Driver/Source.h"

#include "cogway/Models/Blocks.h"
#include "cogway/Models/Models.h"
#include "cogway/Pipeline/Pipeline.h"
#include "cogway/Transforms/Passes.h"
#include "dialects/Train/Ops.h"
#include "lib/Driver/Adapters.h"
#include "lib/Driver/Contract.h"
#include "lib/Driver/Folder.h"
#include "lib/Driver/Nesting.h"
#include "lib/Driver/Parameters.h"
#include "runtime/ABI/Names.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Files.h"
#include "runtime/Support/Hash.h"
#include "runtime/Weights/Adapters.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Parser/Parser.h"
#include "runtime/Model/ClassNames.h"
#include "llvm/Support/MemoryBufferRef.h"

using namespace mlir;
using cogway::runtime::fail;
namespace fs = std::filesystem;

namespace cogway::driver {

static std::string getText(ModuleOp module, StringRef name) {
  auto text = module->getAttrOfType<StringAttr>(name);
  return text ? text.str() : "";
}

static void setFolder(ModuleOp module, const fs::path &folder) {
  module->setAttr(
      train::kFolder,
      StringAttr::get(module.getContext(),
                      fs::weakly_canonical(fs::absolute(folder)).native()));
}

OwningOpRef<ModuleOp> parseText(Workspace &workspace, const fs::path &path,
                                const std::string &text) {
  if (isBytecode(llvm::MemoryBufferRef(text, path.native())))
    fail("{}: a model must be text, but this is MLIR bytecode", path.native());
  checkNesting(path.native(), text);
  auto module = parseSourceString<ModuleOp>(
      text, ParserConfig(&workspace.getContext()), path.native());
  workspace.check(success(static_cast<bool>(module)));
  if (std::string folder = getText(*module, train::kFolder); !folder.empty())
    setFolder(*module, path.parent_path() / folder);
  return module;
}

static fs::path findConfig(const fs::path &folder) {
  if (fs::path base = findBaseModel(folder);
      base != folder && !fs::exists(folder / kConfigFile))
    return fs::exists(folder / runtime::kAdaptedConfigFile)
               ? folder / runtime::kAdaptedConfigFile
               : findConfig(base);
  fs::path usual = folder / kConfigFile;
  fs::path other = folder / models::kTensorFlowConfigFile;
  return !fs::exists(usual) && fs::exists(other) ? other : usual;
}

/// The config of the base model says nothing of the head that PEFT gave it.
static std::string findTask(const CompileOptions &options,
                            const fs::path &path) {
  if (!options.task.empty() || !fs::is_directory(path) ||
      !runtime::hasAdapters(path) ||
      fs::exists(path / runtime::kAdaptedConfigFile))
    return options.task;
  std::string type = runtime::AdapterConfig::read(path).task;
  for (auto [task, spelling] : abi::adapter::kTasks)
    if (type == spelling)
      return std::string(task);
  return "";
}

static OwningOpRef<ModuleOp> read(Workspace &workspace,
                                  const CompileOptions &options) {
  if (options.modelText)
    return parseText(workspace, options.model, *options.modelText);
  fs::path path = findModel(options.model);
  bool isFolder = fs::is_directory(path);
  // The lexer needs the null character that ends a string.
  if (!isFolder && path.extension() == ".mlir")
    return parseText(workspace, path,
                     std::string(runtime::MappedFile(path).getContents()));

  models::Config config(isFolder ? findConfig(path) : path);
  if (isFolder)
    config.findWeights = [&] {
      fs::path base = findBaseModel(path);
      return hasWeights(base) ? base : path;
    };
  OwningOpRef<ModuleOp> module =
      models::buildModel(workspace.getContext(), config,
                         findTask(options, path), options.classCount);
  if (isFolder && hasMoreThanConfig(path))
    setFolder(*module, path);
  return module;
}

static bool classifies(const Limits &limits) {
  return runtime::hasClasses(runtime::parseTask(limits.task));
}

/// A `.mlir` model has settled what these options choose.
static void checkTask(const CompileOptions &options, const Limits &limits) {
  if (!options.task.empty() && options.task != limits.task)
    fail("--task is {}, but the inputs of {} are those of {}", options.task,
         options.model, limits.task);
  if (!options.classCount)
    return;
  if (!classifies(limits))
    fail("--num-labels is for --task classify or classify-tokens, but the "
         "task is {}",
         limits.task);
  if (options.classCount != limits.exampleClassCount)
    fail("--num-labels is {}, but {} has {} classes", *options.classCount,
         options.model, limits.exampleClassCount);
}

static std::vector<std::string> nameClasses(const Source &source,
                                            const std::string &path) {
  // In any other task, `id2label` describes a head that has been dropped.
  bool hasNames = classifies(source.limits) && !source.config.empty();
  return models::Config(path + ": " + train::kConfig.str(),
                        hasNames ? std::string_view(source.config) : "{}")
      .getClasses(source.limits.exampleClassCount);
}

/// A head's classes are those that it was trained on.
static void takeWeights(Source &source, const fs::path &folder) {
  source.folder = fs::weakly_canonical(fs::absolute(folder));
  if (std::vector<std::string> names = runtime::readClassNames(folder);
      names.size() == source.classes.size())
    source.classes = std::move(names);
}

static std::string findEncoderPrefix(func::FuncOp model) {
  train::Signature signature(model);
  for (const train::Port &port : signature.getArguments(train::kParameter))
    for (std::string encoder : models::kEncoders)
      if (port.name.starts_with(encoder + '.'))
        return encoder + '.';
  return "";
}

static int64_t findHiddenSize(func::FuncOp model) {
  for (auto op : model.getOps<train::GatherOp>())
    if (isa<BlockArgument>(op.getTable()) &&
        op.getTable().getType().getRank() == 2)
      return op.getTable().getType().getShape().back().getBound();
  return 0;
}

/// Applies `--label-smoothing`, and returns the most that the model then has.
static double smoothLabels(func::FuncOp model, std::optional<double> share) {
  bool isInRange = !share || (*share >= 0 && *share < 1);
  if (!isInRange)
    fail("--label-smoothing must be at least 0 and below 1, but is {}", *share);
  double most = 0;
  for (auto op : model.getOps<train::CrossEntropyOp>()) {
    if (share == 0.0)
      op.removeSmoothingAttr();
    else if (share)
      op.setSmoothingAttr(OpBuilder(op).getF64FloatAttr(*share));
    most = std::max(most, op.getSmoothing().value_or(0));
  }
  return most;
}

static void checkSpecialTokens(const Source &source, const std::string &path) {
  const runtime::SpecialTokens &special = source.special;
  if (source.limits.task == abi::task::kTranslate && special.decoderStart < 0)
    fail("{} names no token for the decoder to start from: "
         "decoder_start_token_id in a config, or decoder_start in {}",
         path, train::kTokens.str());
  for (int32_t id : {special.decoderStart, special.begin, special.end,
                     special.pad, special.forcedFirst})
    if (id >= source.limits.classCount)
      fail("{}: the id {} in {} is out of range for a vocabulary of {}", path,
           id, train::kTokens.str(), source.limits.classCount);
}

Source loadSource(Workspace &workspace, const CompileOptions &options) {
  Source source;
  source.module = read(workspace, options);
  ModuleOp module = *source.module;
  workspace.check(verifySource(module));
  // Only private functions are dropped once they have been inlined.
  for (auto function : module.getOps<func::FuncOp>())
    function.setVisibility(function.getName() == train::kModel
                               ? SymbolTable::Visibility::Public
                               : SymbolTable::Visibility::Private);
  workspace.runPhase("import", module, buildImportPipeline);

  auto model = module.lookupSymbol<func::FuncOp>(train::kModel);
  workspace.check(verifyImported(model));
  FailureOr<Limits> limits = inferLimits(model);
  workspace.check(limits);
  source.limits = limits.value_or(Limits());
  checkTask(options, source.limits);
  source.labelSmoothing = smoothLabels(model, options.labelSmoothing);
  source.adapters = addAdapters(workspace, module, options);
  setParameterOptions(model, options);
  FailureOr<train::Dim> lookups = countLookups(model);
  workspace.check(lookups);
  source.lookups = lookups.value_or(0);
  options.fromRecipe.refuse("--lazy", options.isLazy && source.lookups == 0,
                            "is for sparse tables, but the model has none");
  source.clipped = findClipped(model, options);
  source.hiddenSize = findHiddenSize(model);
  source.special = models::getSpecialTokens(module);
  checkSpecialTokens(source, options.model);

  runtime::Hasher hasher;
  hasher.add(print(model));
  source.hash = hasher.getHex();
  source.trainingHash = hashTraining(model);
  source.config = getText(module, train::kConfig);
  source.folder = getText(module, train::kFolder);
  source.classes = nameClasses(source, options.model);
  if (!options.weightsFolder.empty())
    takeWeights(source, options.weightsFolder);
  source.encoderPrefix = findEncoderPrefix(model);
  return source;
}

} // namespace cogway::driver
