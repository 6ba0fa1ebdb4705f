#include "lib/Driver/Limits.h"

#include "dialects/Train/Ops.h"
#include "dialects/Train/Signature.h"
#include "lib/Driver/Contract.h"
#include "lib/Driver/Fields.h"
#include "runtime/ABI/Names.h"
#include "runtime/Data/Fields.h"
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
/// What some indices may be: from 0 to below a size, or what an op ignores.
struct Range {
  /// What both allow.
  Range intersect(const Range &other) const {
    Range both = ignored <= other.ignored ? *this : other;
    both.below = std::min(below, other.below);
    if (both.ignored == abi::Ignored::Label &&
        !(allows(both.label) && other.allows(both.label)))
      both.ignored = abi::Ignored::None;
    return both;
  }

  bool allows(int32_t index) const {
    return (index >= 0 && index < below) ||
           (ignored == abi::Ignored::Label ? index == label
                                           : abi::isIgnored(index, ignored));
  }

  bool operator==(const Range &) const = default;

  int64_t below;
  abi::Ignored ignored;
  /// What `Ignored::Label` stands for.
  int32_t label = abi::kIgnoredLabel;
};

/// Follows the indices of each indexing op back to where they come from.
class Tracer {
public:
  /// Records that every element of `indices` must be in `range`.
  void require(Value indices, const Range &range) {
    pending.emplace_back(indices, range);
    while (!pending.empty()) {
      auto [value, wanted] = pending.pop_back_val();
      auto [entry, isNew] = limits.try_emplace(value, wanted);
      Range narrowed = entry->second.intersect(wanted);
      if (!isNew && narrowed == entry->second)
        continue;
      entry->second = narrowed;
      if (Operation *op = value.getDefiningOp())
        visit(op, narrowed);
    }
  }

  /// Records that `dim` must be at most `size`.
  void requireSize(const Dim &dim, int64_t size) {
    if (std::optional<int64_t> excess = getExcessOverLongest(dim))
      lower(length, size - *excess);
  }

  DenseMap<Value, Range> limits;
  std::optional<int64_t> length;

private:
  /// What `choice`, an operand of `select`, may be. If it is compared with a
  /// constant, it may also be what is then not chosen.
  static Range widen(SelectOp select, Value choice, Range range) {
    auto compare = select.getCondition().getDefiningOp<CompareOp>();
    auto constant = compare && compare.getLhs() == choice
                        ? compare.getRhs().getDefiningOp<ConstantOp>()
                        : nullptr;
    if (!constant || select.getLhs() == select.getRhs())
      return range;
    auto number = static_cast<int32_t>(constant.getNumber());
    bool isFirst = choice == select.getLhs();
    if (compare.getRelation() == (isFirst ? "!=" : "=="))
      return {range.below, abi::Ignored::Label, number};
    if (compare.getRelation() == (isFirst ? ">=" : "<") && number == 0)
      return {range.below, abi::Ignored::Negative};
    return range;
  }

  void visit(Operation *op, const Range &range) {
    auto pass = [&](ValueRange values, const Range &wanted) {
      for (Value value : values)
        pending.emplace_back(value, wanted);
    };
    TypeSwitch<Operation *>(op)
        .Case([&](PositionsOp) { lower(length, range.below); })
        .Case([&](IotaOp iota) {
          requireSize(iota.getType().getShape()[iota.getDim()], range.below);
        })
        .Case([&](AddOp add) {
          for (unsigned side : {0, 1}) {
            auto offset = add->getOperand(side).getDefiningOp<ConstantOp>();
            if (!offset)
              continue;
            Range moved = range;
            moved.below -= static_cast<int64_t>(offset.getNumber());
            pass(add->getOperand(1 - side), moved);
          }
        })
        .Case<ShiftLabelsOp, GatherOp>(
            [&](Operation *mover) { pass(mover->getOperand(0), range); })
        .Case([&](SelectOp select) {
          for (Value choice : op->getOperands().drop_front())
            pass(choice, widen(select, choice, range));
        })
        .Case<ConcatOp, SplitOp>(
            [&](Operation *mover) { pass(mover->getOperands(), range); })
        .Default([&](Operation *other) {
          if (other->hasTrait<View>())
            pass(other->getOperands(), range);
        });
  }

  SmallVector<std::pair<Value, Range>> pending;
};
} // namespace

static Tracer trace(func::FuncOp model) {
  Tracer tracer;
  for (auto op : model.getOps<IndexingOp>())
    if (auto [indices, size] = op.getIndexRange(); size.getStatic())
      tracer.require(indices, {*size.getStatic(), op.getIgnored()});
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
      field.ignoredLabel = found->second.label;
    }
    // An importer may have relied on the bound, so no option can raise it.
    if (runtime::isDense(field) && input.tensor.getShape()[1].isBounded())
      lower(limits.length, input.tensor.getShape()[1].getBound());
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
  bool isCustom = inferTask(signature) == abi::task::kCustom;
  Limits limits = isCustom ? inferCustomLimits(signature, tracer) : Limits();
  if (auto why = model->getParentOp()->getAttrOfType<StringAttr>(kWholeBatch))
    limits.whyWholeBatch = why.str();
  if (isCustom)
    return limits;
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
