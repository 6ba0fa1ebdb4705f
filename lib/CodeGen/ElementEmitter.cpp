#include "lib/CodeGen/ElementEmitter.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway::codegen {

static constexpr int64_t kCacheLineBytes = 64;

Indices delinearize(const Kernel &kernel, Lanes linear, ArrayRef<Dim> shape) {
  Indices indices(shape.size());
  for (size_t dim = shape.size(); dim-- > 0;) {
    Lanes size = kernel.size(shape[dim]);
    indices[dim] = {dim ? linear % size : linear};
    if (dim)
      linear = linear / size;
  }
  return indices;
}

std::optional<int64_t> findContiguousDim(Value value) {
  Operation *op = value.getDefiningOp();
  if (!op || isa<ReshapeOp>(op))
    return typeOf(value).getRank() - 1;
  std::optional<int64_t> dim;
  if (op->getNumOperands() == 1)
    dim = findContiguousDim(op->getOperand(0));
  if (!dim || *dim < 0 || isa<SliceOp, OffsetsOp>(op))
    return dim;
  DimensionRule rule = cast<DimensionRuleOp>(op).getDimensionRule();
  return llvm::find(rule.results[0], rule.operands[0][*dim]) -
         rule.results[0].begin();
}

Lanes clampIndex(const Kernel &kernel, Lanes index, const Dim &size) {
  Lanes last = kernel.size(size - 1);
  return max(min(index, last.convert(index.getElement())), 0)
      .convert(last.getElement());
}

/// The type of the lanes that hold `value`.
static Type getLaneType(Value value) {
  Type element = typeOf(value).getElement();
  return isHalf(element) ? Float32Type::get(value.getContext()) : element;
}

/// The indices of an operand that belong to those of the result. Dimensions
/// that do not map through are left null.
static Indices mapToOperand(Operation *op, size_t operand,
                            const Indices &indices) {
  DimensionRule rule = cast<DimensionRuleOp>(op).getDimensionRule();
  Indices mapped;
  for (int64_t label : rule.operands[operand]) {
    auto *found = llvm::find(rule.results[0], label);
    mapped.push_back(found == rule.results[0].end()
                         ? Index()
                         : indices[found - rule.results[0].begin()]);
  }
  return mapped;
}

void ElementEmitter::bind(Value value, Lanes lanes) { bound[value] = lanes; }

Lanes ElementEmitter::emit(Value value, const Indices &indices) {
  if (Lanes lanes = bound.lookup(value))
    return lanes;
  for (const auto &[known, lanes] : emitted[value])
    if (known == indices)
      return lanes;
  auto argument = dyn_cast<BlockArgument>(value);
  Lanes lanes = argument ? load(argument, typeOf(value).getShape(), indices)
                         : compute(value.getDefiningOp(), indices);
  emitted[value].emplace_back(indices, lanes);
  return lanes;
}

Lanes ElementEmitter::emitVector(Value value, const Indices &indices) {
  Lanes lanes = emit(value, indices);
  return width == 1 ? lanes : lanes.splat(width);
}

Lanes ElementEmitter::compute(Operation *op, const Indices &indices) {
  Builder &b = kernel->getBuilder();
  Value result = op->getResult(0);
  return llvm::TypeSwitch<Operation *, Lanes>(op)
      .Case([&](PointwiseOp pointwise) {
        LanesList operands;
        for (Value operand : op->getOperands())
          operands.push_back(emit(operand, indices));
        return kernel->roundFor(result, pointwise.buildElement(operands));
      })
      .Case([&](ConstantOp constant) {
        return kernel->roundFor(result, Lanes::constant(b, getLaneType(result),
                                                        constant.getNumber()));
      })
      .Case([&](SizeOp size) {
        return kernel->size(size.getOf().getValue()).convert(b.getI32Type());
      })
      .Case([&](StreamOp stream) {
        return kernel->getScalar(stream.getStream().value_or(0));
      })
      .Case([&](IotaOp iota) {
        return perLane(indices[iota.getDim()], b.getI32Type());
      })
      .Case([&](EvenSegmentsOp even) {
        Lanes length = kernel->size(even.getType().getLongest());
        return perLane(indices[0], b.getI32Type()) *
               length.convert(b.getI32Type());
      })
      .Case<BroadcastOp, TransposeOp>([&](auto view) {
        return emit(view.getInput(), mapToOperand(op, 0, indices));
      })
      .Case([&](OffsetsOp of) { return emit(of.getSegments(), indices); })
      .Case([&](ReshapeOp) {
        return load(cast<BlockArgument>(op->getOperand(0)),
                    typeOf(result).getShape(), indices);
      })
      .Case([&](SliceOp slice) {
        Indices moved = indices;
        moved[slice.getDim()] = shift(moved[slice.getDim()], slice.getOffset());
        return emit(slice.getInput(), moved);
      })
      .Case([&](GatherOp picks) { return gather(picks, indices); })
      .Case([&](ConcatOp concat) { return concatenate(concat, 0, 0, indices); })
      .Case([&](ReduceOp reduction) {
        Lanes identity = kernel->getIdentity(reduction);
        return kernel->roundFor(
            result, reduce(reduction, 0, mapToOperand(op, 0, indices),
                           width == 1 ? identity : identity.splat(width)));
      })
      .DefaultUnreachable("a skeleton binds this op's result");
}

Index ElementEmitter::shift(Index index, const Dim &by) const {
  index.value = index.value + kernel->size(by);
  if (index.steps() && !isMultiple(by, width))
    index.kind = Index::Kind::From;
  return index;
}

Lanes ElementEmitter::perLane(Index index, Type type) const {
  Lanes value = index.value.convert(type);
  return index.steps() ? value + kernel->laneNumbers(width).convert(type)
                       : value;
}

/// The offset of `indices` in a row-major buffer.
Index ElementEmitter::locate(ArrayRef<Dim> shape,
                             const Indices &indices) const {
  Type i64 = kernel->getBuilder().getI64Type();
  Index offset{kernel->size(0)};
  for (auto [dim, index] : llvm::enumerate(indices)) {
    Dim stride = product(shape.drop_front(dim + 1));
    if (index.steps() && stride == 1 && !offset.steps())
      offset = {offset.value + index.value, Index::Kind::From};
    else
      offset.value = offset.value + perLane(index, i64) * kernel->size(stride);
  }
  if (offset.value.isVector())
    return {perLane(offset, i64)};
  if (offset.steps() && indices.back().kind == Index::Kind::FromAligned &&
      (shape.size() == 1 || isMultiple(shape.back(), width)))
    offset.kind = Index::Kind::FromAligned;
  return offset;
}

Memory ElementEmitter::advance(Memory start, const Index &offset) const {
  return start.advance(offset.value,
                       offset.kind == Index::Kind::FromAligned ? width : 1);
}

static void prefetchLanes(Memory start, int64_t width, Value tensor,
                          bool toWrite) {
  int64_t perLine = kCacheLineBytes / typeOf(tensor).getElementBytes();
  for (int64_t lane = 0; lane < width; lane += perLine)
    (start + lane).prefetch(toWrite);
}

Lanes ElementEmitter::load(BlockArgument argument, ArrayRef<Dim> shape,
                           const Indices &indices) const {
  Index offset = locate(shape, indices);
  Memory memory = advance(kernel->getInput(argument), offset);
  if (prefetches) {
    if (offset.steps() && shape.size() > 1)
      prefetchLanes(memory, width, argument, /*toWrite=*/false);
    return Lanes::constant(kernel->getBuilder(), getLaneType(argument), 0);
  }
  if (offset.steps() || offset.value.isVector())
    return memory.load(width, mask);
  // Only a result of the same type can share the argument's buffer.
  bool mayChange =
      llvm::is_contained(kernel->getResults().getTypes(), argument.getType());
  return mayChange ? memory.load() : memory.loadInvariant();
}

Memory ElementEmitter::findInMemory(Value value, Indices indices) const {
  while (auto slice = value.getDefiningOp<SliceOp>()) {
    indices[slice.getDim()] = shift(indices[slice.getDim()], slice.getOffset());
    value = slice.getInput();
  }
  auto reshape = value.getDefiningOp<ReshapeOp>();
  auto argument = dyn_cast<BlockArgument>(reshape ? reshape.getInput() : value);
  if (!argument)
    return {};
  return advance(kernel->getInput(argument),
                 locate(typeOf(value).getShape(), indices));
}

Memory ElementEmitter::locateResult(size_t result,
                                    const Indices &indices) const {
  ArrayRef<Dim> shape = typeOf(kernel->getResults()[result]).getShape();
  return advance(kernel->getOutput(result), locate(shape, indices));
}

void ElementEmitter::store(size_t result, const Indices &indices,
                           Lanes lanes) const {
  locateResult(result, indices).store(lanes, mask);
}

void ElementEmitter::prefetch(ValueRange values, const Indices &indices) const {
  ElementEmitter ahead = *this;
  ahead.prefetches = true;
  for (Value value : values)
    ahead.emit(value, indices);
}

void ElementEmitter::prefetchResult(size_t result,
                                    const Indices &indices) const {
  prefetchLanes(locateResult(result, indices), width,
                kernel->getResults()[result], /*toWrite=*/true);
}

Lanes ElementEmitter::gather(GatherOp op, const Indices &indices) {
  Lanes row = emit(op.getIndices(), mapToOperand(op, 1, indices));
  Indices inTable = mapToOperand(op, 0, indices);
  inTable[0] = {clampIndex(*kernel, row, op.getIndexRange().second)};
  return emit(op.getTable(), inTable);
}

/// The part of `op` that begins with `piece`, at `start`.
Lanes ElementEmitter::concatenate(ConcatOp op, size_t piece, const Dim &start,
                                  const Indices &indices) const {
  Value input = op.getInputs()[piece];
  const Index &index = indices[op.getDim()];
  Dim end = start + typeOf(input).getShape()[op.getDim()];
  auto read = [&](Lanes narrower) {
    Indices moved = indices;
    moved[op.getDim()] = shift(index, start * -1);
    ElementEmitter inner = *this;
    inner.mask = narrower;
    return inner.emitVector(input, moved);
  };
  if (piece + 1 == op.getInputs().size())
    return read(mask);

  Lanes left = kernel->size(end) - index.value;
  if (!index.steps() ||
      (index.kind == Index::Kind::FromAligned && isMultiple(end, width)))
    return kernel
        ->choose(
            left > 0, [&] { return LanesList{read(mask)}; },
            [&] { return LanesList{concatenate(op, piece + 1, end, indices)}; })
        .front();

  // The boundary may fall inside the vector, so each side gets a mask.
  auto restrict = [&](Lanes lanes) { return mask ? mask & lanes : lanes; };
  Lanes here = kernel->firstLanes(left, width);
  Lanes first = read(restrict(here));
  ElementEmitter rest = *this;
  rest.mask = restrict(here ^ here.like(1));
  return select(here, first, rest.concatenate(op, piece + 1, end, indices));
}

/// Loops over the reduced dimensions from `nextDim` on, lane by lane.
Lanes ElementEmitter::reduce(ReduceOp op, size_t nextDim, Indices indices,
                             Lanes accumulator) const {
  Axes dims = op.getDims();
  if (nextDim == dims.size())
    return op.combine(accumulator,
                      ElementEmitter(*this).emit(op.getInput(), indices));
  const Dim &size = op.getInput().getType().getShape()[dims[nextDim]];
  auto run = [&](Lanes begin, Lanes end, int64_t unroll) {
    accumulator = kernel
                      ->loop(begin, end, unroll, accumulator,
                             [&](Lanes i, ArrayRef<Lanes> carried) {
                               Lanes total = carried[0];
                               for (int64_t u = 0; u < unroll; ++u) {
                                 indices[dims[nextDim]] = {i + u};
                                 total =
                                     reduce(op, nextDim + 1, indices, total);
                               }
                               return LanesList{total};
                             })
                      .front();
  };
  int64_t unroll = nextDim + 1 == dims.size() ? kernel->getLoadsInFlight() : 1;
  Lanes split = kernel->size(size) / unroll * unroll;
  run(kernel->size(0), split, unroll);
  if (unroll > 1)
    run(split, kernel->size(size), 1);
  return accumulator;
}

} // namespace cogway::codegen
