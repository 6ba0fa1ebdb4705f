#include "lib/Driver/Limits.h"

#include "dialects/Train/Ops.h"
#include "dialects/Train/Signature.h"
#include "lib/Driver/Contract.h"
#include "lib/Driver/Fields.h"
#include "runtime/ABI/Names.h"
#include "runtime/Data/Rules.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway::driver {

static void lower(std::optional<int64_t> &limit, int64_t value) {
  limit = std::min(limit.value_or(value), value);
}

/// If `dim` is `S + c`, returns `c`.
static std::optional<int64_t> getExcessOverLongest(const Dim &dim) {
  if (dim.getStatic())
    return std::nullopt;
  const Symbol &first = dim.getTerms().front().symbols.front();
  if (first.name != abi::dimension::kLongest)
    return std::nullopt;
  return (dim - first).getStatic();
}

namespace {
/// Follows the indices of each indexing op back to where they come from.
class Tracer {
public:
  /// Records that every element of `indices` must be below `size`, and what it
  /// may be if it is negative.
  void require(Value indices, int64_t size, abi::Ignored ignored) {
    pending.emplace_back(indices, size);
    while (!pending.empty()) {
      auto [value, limit] = pending.pop_back_val();
      auto [entry, isNew] = limits.try_emplace(value, limit, ignored);
      Range &range = entry->second;
      if (!isNew && range.below <= limit && range.ignored <= ignored)
        continue;
      range = {std::min(range.below, limit), std::min(range.ignored, ignored)};
      if (Operation *op = value.getDefiningOp())
        visit(op, limit);
    }
  }

  /// Records that `dim` must be at most `size`.
  void requireSize(const Dim &dim, int64_t size) {
    if (std::optional<int64_t> excess = getExcessOverLongest(dim))
      lower(length, size - *excess);
  }

  struct Range {
    int64_t below;
    abi::Ignored ignored;
  };
  DenseMap<Value, Range> limits;
  std::optional<int64_t> length;

private:
  void visit(Operation *op, int64_t limit) {
    auto pass = [&](ValueRange values, int64_t below) {
      for (Value value : values)
        pending.emplace_back(value, below);
    };
    TypeSwitch<Operation *>(op)
        .Case([&](PositionsOp) { lower(length, limit); })
        .Case([&](IotaOp iota) {
          requireSize(iota.getType().getShape()[iota.getDim()], limit);
        })
        .Case([&](AddOp add) {
          for (unsigned side : {0, 1})
            if (auto offset = add->getOperand(side).getDefiningOp<ConstantOp>())
              pass(add->getOperand(1 - side),
                   limit - static_cast<int64_t>(offset.getNumber()));
        })
        .Case<ShiftLabelsOp, GatherOp>(
            [&](Operation *mover) { pass(mover->getOperand(0), limit); })
        .Case([&](SelectOp) { pass(op->getOperands().drop_front(), limit); })
        .Case<ConcatOp, SplitOp>(
            [&](Operation *mover) { pass(mover->getOperands(), limit); })
        .Default([&](Operation *other) {
          if (other->hasTrait<View>())
            pass(other->getOperands(), limit);
        });
  }

  SmallVector<std::pair<Value, int64_t>> pending;
};
} // namespace

static Tracer trace(func::FuncOp model) {
  Tracer tracer;
  for (auto op : model.getOps<IndexingOp>())
    if (auto [indices, size] = op.getIndexRange(); size.getStatic())
      tracer.require(indices, *size.getStatic(), op.getIgnored());
  // A padded model may take its first `S` positions as a slice of their table.
  for (auto slice : model.getOps<SliceOp>()) {
    int64_t dim = slice.getDim();
    if (auto size = slice.getInput().getType().getShape()[dim].getStatic())
      tracer.requireSize(slice.getOffset() + slice.getType().getShape()[dim],
                         *size);
  }
  return tracer;
}

static Limits inferCustomLimits(const Signature &model, const Tracer &tracer) {
  Limits limits;
  limits.task = abi::task::kCustom;
  limits.vocabularySize = limits.classCount = 1;
  limits.length = tracer.length;
  for (const Port &input : model.getArguments(kInput)) {
    if (!isField(input))
      continue;
    runtime::Field &field =
        limits.fields.emplace_back(describeField(model, input));
    if (auto found = tracer.limits.find(input.tensor.get());
        found != tracer.limits.end()) {
      field.limit = std::max<int64_t>(found->second.below, 1);
      field.ignored = found->second.ignored;
    }
  }
  if (llvm::none_of(limits.fields, std::mem_fn(&runtime::Field::isSequence)))
    limits.declaredLength = 1;
  return limits;
}

/// The result `name`, if there is one, must have the classes of the labels.
static LogicalResult checkWidth(const Signature &model, StringRef name,
                                int64_t classes) {
  Tensor logits = model.findResult(kOutput, name);
  if (!logits || logits.getShape().back() == classes)
    return success();
  return model.getFunction().emitError()
         << "the result '" << name << "' has "
         << logits.getShape().back().getBound()
         << " classes, but the labels have " << classes;
}

FailureOr<Limits> inferLimits(func::FuncOp model) {
  Tracer tracer = trace(model);
  Signature signature(model);
  if (inferTask(signature) == abi::task::kCustom)
    return inferCustomLimits(signature, tracer);
  Limits limits;
  limits.task = inferTask(signature);
  limits.length = tracer.length;
  for (const Symbol &symbol : collectSymbols(model))
    if (symbol.name == abi::dimension::kLongest &&
        symbol.bound != Symbol::kUnbounded)
      lower(limits.declaredLength, symbol.bound);

  llvm::StringMap<std::optional<int64_t>> below;
  for (const Port &input : signature.getArguments(kInput)) {
    limits.isPadded |= input.tensor.getRank() == 2;
    if (auto found = tracer.limits.find(input.tensor.get());
        found != tracer.limits.end())
      below[input.name] =
          std::clamp<int64_t>(found->second.below, 1, INT32_MAX);
  }

  std::optional<int64_t> classes = below.lookup(
      isMasked(runtime::parseTask(limits.task)) ? abi::input::kPredictionLabels
                                                : abi::input::kLabels);
  if (Tensor logits = signature.findResult(kOutput, abi::output::kNextLogits)) {
    classes = classes.value_or(logits.getShape().back().getBound());
    if (failed(checkWidth(signature, abi::output::kNextLogits, *classes)))
      return failure();
  }
  limits.vocabularySize = below[abi::input::kInputIds].value_or(INT32_MAX);
  limits.classCount = classes.value_or(limits.vocabularySize);
  // Each label of a translation is the decoder's next input.
  limits.classCount = std::min<int64_t>(
      limits.classCount,
      below[abi::input::kDecoderInputIds].value_or(INT32_MAX));
  limits.tokenTypeCount = below[abi::input::kTokenTypeIds].value_or(INT32_MAX);
  bool tags = limits.task == abi::task::kClassifyTokens;
  if (!tags && !labelsExamples(runtime::parseTask(limits.task)))
    return limits;

  StringRef labels = tags ? abi::input::kLabels : abi::input::kExampleLabels;
  limits.exampleClassCount = below[labels].value_or(0);
  if (limits.exampleClassCount == 0)
    return model.emitError()
           << "the input '" << labels
           << "' indexes no logits, so the number of classes is unknown";
  if (failed(checkWidth(signature, abi::output::kLogits,
                        limits.exampleClassCount)))
    return failure();
  return limits;
}

} // namespace cogway::driver
