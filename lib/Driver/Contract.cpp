#include "lib/Driver/Contract.h"

#include "dialects/Train/Ops.h"
#include "dialects/Train/Signature.h"
#include "lib/Driver/Fields.h"
#include "lib/Driver/Workspace.h"
#include "runtime/ABI/Names.h"
#include "runtime/Data/Rules.h"
#include "runtime/Support/Hash.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway::driver {

using train::TensorType;

std::string spell(Type type) {
  std::string text;
  llvm::raw_string_ostream os(text);
  auto printDims = [&](ArrayRef<Dim> dims) {
    llvm::interleaveComma(dims, os, [&](const Dim &dim) {
      os << dim.substitute(
          [](const Symbol &symbol) { return Symbol{symbol.name}; });
    });
  };
  if (auto tensor = dyn_cast<TensorType>(type)) {
    os << tensor.getElement() << '[';
    printDims(tensor.getShape());
    os << ']';
  } else if (auto segments = dyn_cast<SegmentsType>(type)) {
    os << "segments<";
    printDims({segments.getCount(), segments.getRows(), segments.getLongest()});
    os << '>';
  } else {
    os << type;
  }
  return text;
}

static bool isStatic(const Dim &dim) { return dim.getStatic().has_value(); }

StringRef inferTask(const Signature &model) {
  std::vector<Port> inputs = model.getArguments(kInput);
  auto has = [&](StringRef name) {
    return std::ranges::count(inputs, name, &Port::name) != 0;
  };
  if (llvm::any_of(inputs, isField))
    return abi::task::kCustom;
  if (has(abi::input::kDecoderInputIds))
    return abi::task::kTranslate;
  if (has(abi::input::kExampleValues))
    return abi::task::kRegress;
  bool labelsExamples = has(abi::input::kExampleLabels);
  if (has(abi::input::kPredictionLabels))
    return labelsExamples ? abi::task::kBertPretrain : abi::task::kMaskedLM;
  if (labelsExamples)
    return abi::task::kClassify;
  return model.findResult(kOutput, abi::output::kLogits)
             ? abi::task::kClassifyTokens
             : abi::task::kCausalLM;
}

namespace {
struct Input {
  StringRef name;
  SmallVector<StringRef, 2> types;
  /// The tasks that supply it. Empty means all.
  SmallVector<StringRef, 3> tasks;
};
} // namespace

static LogicalResult verifyInput(const Port &port, StringRef task) {
  using namespace abi::input;
  using namespace abi::task;
  static const Input inputs[] = {
      {kInputIds, {"i32[T]", "i32[B, S]"}, {}},
      {kLabels, {"i32[T]", "i32[B, S]"}, {kCausalLM}},
      {kLabels, {"i32[T]"}, {kClassifyTokens}},
      {kLabels, {"i32[U]"}, {kTranslate}},
      {kDecoderInputIds, {"i32[U]"}, {kTranslate}},
      {kTargetRowKeys, {"i32[U]"}, {kTranslate}},
      {kTargetSegments, {"segments<B, U, L>"}, {kTranslate}},
      {kTokenTypeIds,
       {"i32[T]", "i32[B, S]"},
       {kMaskedLM, kBertPretrain, kClassify, kRegress, kClassifyTokens}},
      {kRowKeys, {"i32[T]", "i32[B, S]"}, {}},
      {kRowKeys, {"i32[B]"}, {kCustom}},
      {kSegments, {"segments<B, T, S>"}, {}},
      {kPredictionRows, {"i32[P]"}, {kMaskedLM, kBertPretrain}},
      {kPredictionLabels, {"i32[P]"}, {kMaskedLM, kBertPretrain}},
      {kPredictionWeights, {"f32[P]"}, {kMaskedLM, kBertPretrain}},
      {kLabelCount,
       {"f32[]"},
       {kCausalLM, kMaskedLM, kBertPretrain, kClassifyTokens, kTranslate,
        kCustom}},
      {kExampleLabels, {"i32[B]"}, {kBertPretrain, kClassify}},
      {kExampleValues, {"f32[B]"}, {kRegress}},
      {kExampleCount, {"f32[]"}, {}},
  };
  Value value = port.tensor.get();
  const Input *input = nullptr;
  llvm::SetVector<StringRef> names;
  for (const Input &candidate : inputs) {
    names.insert(candidate.name);
    if (candidate.name == port.name &&
        (!input || llvm::is_contained(candidate.tasks, task)))
      input = &candidate;
  }
  if (!input)
    return emitError(value.getLoc())
           << "there is no input called '" << port.name << "'. The inputs are "
           << llvm::join(names, ", ") << ", and " << abi::prefix::kData
           << "NAME for a field of the data";
  if (task == kCustom &&
      !llvm::is_contained({kRowKeys, kLabelCount, kExampleCount}, port.name))
    return emitError(value.getLoc())
           << "the input '" << port.name << "' does not go with fields of the "
           << "data. Beside those there are " << kRowKeys << ", " << kLabelCount
           << " and " << kExampleCount;
  if (!llvm::is_contained(input->types, spell(value.getType())))
    return emitError(value.getLoc())
           << "the input '" << port.name << "' must be "
           << llvm::join(input->types, " or ") << ", but is "
           << spell(value.getType());
  if (!input->tasks.empty() && !llvm::is_contained(input->tasks, task))
    return emitError(value.getLoc())
           << "the input '" << port.name << "' is for "
           << llvm::join(input->tasks, " or ")
           << ", but the model's labels make its task " << task;
  return success();
}

static LogicalResult verifyParameter(const Port &port) {
  Value value = port.tensor.get();
  for (StringRef made : {kBlock, kValues})
    if (port.attributes.contains(made))
      return emitError(value.getLoc())
             << made << " is made by passes, and cannot be in a model";
  auto type = dyn_cast<TensorType>(value.getType());
  if (type && type.getElement().isF32() &&
      llvm::all_of(type.getShape(), isStatic))
    return success();
  return emitError(value.getLoc())
         << "the parameter '" << port.name
         << "' must be an f32 tensor of fixed shape, but is "
         << spell(value.getType());
}

static LogicalResult verifyArguments(const Signature &model) {
  StringRef task = inferTask(model);
  llvm::StringSet<> names;
  for (auto [index, port] : llvm::enumerate(model.getArguments())) {
    Location location = port.tensor.get().getLoc();
    auto roles = std::ranges::count_if(
        std::array{kInput, kParameter, kOptimizerState, kAccumulator, kCache},
        [&](StringRef role) { return port.attributes.contains(role); });
    if (roles != 1 || (port.role != kInput && port.role != kParameter))
      return emitError(location)
             << "argument " << index + 1 << " of @model needs one role: {"
             << kInput << " = \"name\"} or {" << kParameter << " = \"name\"}";
    if (!names.insert(port.name).second)
      return emitError(location)
             << "two arguments are called '" << port.name << "'";
    if (failed(port.role == kParameter ? verifyParameter(port)
               : isField(port) || isFieldSegments(port)
                   ? verifyField(model, port)
                   : verifyInput(port, task)))
      return failure();
  }
  if (model.getArguments(kParameter).empty())
    return emitError(model.getFunction().getLoc())
           << "@model has no " << kParameter << " to train";
  return verifyCount(model);
}

/// The type of a result, where `classes` stands for any fixed size. Empty if
/// the task has no such result.
static StringRef getResultType(StringRef name, StringRef task) {
  if (name != abi::output::kLogits)
    return name == abi::output::kNextLogits ? "f32[B, classes]" : "f32[]";
  if (task == abi::task::kClassify)
    return "f32[B, classes]";
  if (task == abi::task::kRegress)
    return "f32[B, 1]";
  return task == abi::task::kClassifyTokens ? "f32[T, classes]" : "";
}

static bool matches(Type type, StringRef expected) {
  if (!expected.consume_back("classes]"))
    return spell(type) == expected;
  auto tensor = dyn_cast<TensorType>(type);
  return tensor && tensor.getRank() == 2 && isStatic(tensor.getShape()[1]) &&
         StringRef(spell(type)).starts_with(expected);
}

static LogicalResult verifyResults(const Signature &model) {
  using namespace abi::output;
  static constexpr std::array kNames =
      std::to_array<StringRef>({kLoss, kLabelLoss, kLabelAccuracy, kExampleLoss,
                                kExampleAccuracy, kNextLogits, kLogits});
  StringRef task = inferTask(model);
  auto error = [&] { return emitError(model.getFunction().getLoc()); };
  llvm::StringSet<> names;
  for (auto [index, port] : llvm::enumerate(model.getResults())) {
    Type type = port.tensor.get().getType();
    if (port.attributes.size() != 1 || port.role != kOutput ||
        !llvm::is_contained(kNames, port.name))
      return error() << "result " << index + 1 << " of @model must be marked {"
                     << kOutput << " = \"name\"}. The names are "
                     << llvm::join(kNames, ", ");
    if (!names.insert(port.name).second)
      return error() << "two results are called '" << port.name << "'";
    StringRef expected = getResultType(port.name, task);
    if (expected.empty())
      return error() << "the result '" << port.name << "' is not for " << task
                     << ", which the model's labels make its task";
    if (!matches(type, expected))
      return error() << "the result '" << port.name << "' must be " << expected
                     << ", but is " << spell(type);
  }
  if (!names.contains(kLoss))
    return error() << "@model needs a result marked {" << kOutput << " = \""
                   << kLoss << "\"}";
  return success();
}

static LogicalResult verifyFunction(Operation &op) {
  auto function = dyn_cast<func::FuncOp>(op);
  if (!function)
    return op.emitOpError("cannot stand in a model's module, which holds only "
                          "functions");
  if (!function.getBody().hasOneBlock() ||
      !isa<func::ReturnOp>(function.front().back()))
    return function.emitError() << "@" << function.getName()
                                << " needs a body of one block that returns";
  for (Operation &inner : function.front()) {
    if (isa<func::CallOp, func::ReturnOp>(inner))
      continue;
    if (!isa_and_present<TrainDialect>(inner.getDialect()))
      return inner.emitOpError("is not an op of the train dialect");
    if (inner.getNumRegions() != 0 || isCollective(&inner))
      return inner.emitOpError("is made by passes, and cannot be in a model");
  }
  return success();
}

LogicalResult verifySource(ModuleOp module) {
  for (Operation &op : *module.getBody())
    if (failed(verifyFunction(op)))
      return failure();
  auto function = module.lookupSymbol<func::FuncOp>(kModel);
  if (!function)
    return module.emitError("there is no function called @model");
  Signature model(function);
  return success(succeeded(verifyArguments(model)) &&
                 succeeded(verifyResults(model)));
}

LogicalResult verifyImported(func::FuncOp model) {
  using namespace abi::dimension;
  for (func::CallOp call : model.getOps<func::CallOp>())
    return call.emitError() << "the call of @" << call.getCallee()
                            << " cannot be inlined, because it is recursive";
  runtime::Task task = runtime::parseTask(inferTask(Signature(model)));
  bool isCustom = task == runtime::Task::Custom;
  std::vector<std::string> given{kExamples, kLongest, abi::dimension::kTokens};
  if (isCustom)
    given = listFieldSizes(Signature(model));
  for (const Symbol &symbol : collectSymbols(model)) {
    if (llvm::is_contained(given, symbol.name) ||
        (isMasked(task) && symbol.name == kPredictions) ||
        (task == runtime::Task::Translate &&
         llvm::is_contained({kLongestTarget, kTargetTokens}, symbol.name)))
      continue;
    Operation &user = *llvm::find_if(model.front(), [&](Operation &op) {
      return llvm::is_contained(collectSymbols(&op), symbol) ||
             isa<func::ReturnOp>(op);
    });
    if (isCustom)
      return user.emitError() << "nothing sets the size '" << symbol.name
                              << "'. The sizes are " << llvm::join(given, ", ");
    return user.emitError()
           << "nothing sets the size '" << symbol.name << "'. The sizes are "
           << "B (examples), S (the longest one's tokens), T (all tokens), "
           << "in the masked tasks P (predictions), and in translate L and U "
              "(the S and T of the targets)";
  }
  return success();
}

std::string hashTraining(func::FuncOp model) {
  Value logits;
  {
    Signature signature(model);
    for (const Port &port : signature.takeResults(kOutput)) {
      if (port.name == abi::output::kLogits)
        logits = port.tensor.get();
      else
        signature.addResult(kOutput, port.name, port.tensor);
    }
  }
  runtime::Hasher hasher;
  hasher.add(print(model));
  if (Signature signature(model); logits)
    signature.addResult(kOutput, abi::output::kLogits,
                        {signature.getBuilder(), logits});
  return hasher.getHex();
}

} // namespace cogway::driver
