// The rules of the ops that read a ragged batch's offsets.

#include "dialects/Train/Ops.h"
#include "runtime/ABI/Names.h"

using namespace mlir;

namespace cogway::train {

static SegmentsType getSegmentsType(Tensor segments) {
  return cast<SegmentsType>(segments.get().getType());
}

static Tensor offsets(Tensor segments) {
  return build<OffsetsOp>(segments.getBuilder(), segments.getType(), segments);
}

static Tensor rowNumbers(Tensor segments) {
  return iota(segments.getBuilder(), getSegmentsType(segments).getRows(), 0);
}

static Tensor segmentIds(Tensor segments) {
  Builder &b = segments.getBuilder();
  return build<SegmentIdsOp>(
      b, TensorType::get(getSegmentsType(segments).getRows(), b.getI32Type()),
      segments);
}

template <typename Op>
static LogicalResult verifyOnePerRow(Op op, StringRef name, TensorType type) {
  return verifyShape(op, name, type, op.getSegments().getType().getRows());
}

LogicalResult EvenSegmentsOp::verify() {
  Dim rows = getType().getCount() * getType().getLongest();
  if (getType().getRows() != rows)
    return emitOpError() << "must cover " << rows.str() << " rows, not "
                         << getType().getRows().str();
  return success();
}

LogicalResult OffsetsOp::verify() {
  return verifyShape(*this, "result", getType(),
                     typeOf(getSegments()).getShape());
}

LogicalResult SegmentIdsOp::verify() {
  return verifyOnePerRow(*this, "result", getType());
}

/// A binary search for the last offset that is not past the row. A probe beyond
/// the end is clamped to the last offset, which is past every row.
Tensors SegmentIdsOp::decompose(ArrayRef<Tensor> x) {
  Dim count = getSegments().getType().getCount();
  int64_t most = count.isBounded() ? count.getBound() : int64_t{1} << 30;
  Tensor starts = offsets(x[0]);
  Tensor row = rowNumbers(x[0]);
  Tensor id = row.like(0);
  for (uint64_t step = llvm::bit_floor<uint64_t>(most); step; step /= 2) {
    Tensor probe = id + step;
    id = select(gather(starts, probe) <= row, probe, id);
  }
  return {id};
}

LogicalResult PositionsOp::verify() {
  return verifyOnePerRow(*this, "result", getType());
}

Tensors PositionsOp::decompose(ArrayRef<Tensor> x) {
  Tensor id = segmentIds(x[0]);
  Tensor start = gather(offsets(x[0]), id);
  return {rowNumbers(x[0]) - start};
}

LogicalResult ShiftLabelsOp::verify() {
  return success(
      succeeded(verifyOnePerRow(*this, "labels", getLabels().getType())) &&
      succeeded(verifyOnePerRow(*this, "result", getType())));
}

Tensors ShiftLabelsOp::decompose(ArrayRef<Tensor> x) {
  Tensor next = rowNumbers(x[1]) + 1;
  Tensor id = segmentIds(x[1]);
  Tensor inside = next < gather(offsets(x[1]), id + 1);
  return {select(inside, gather(x[0], next), abi::kIgnoredLabel)};
}

template <typename Op>
static LogicalResult verifyRowPerExample(Op op) {
  TensorType input = op.getInput().getType();
  if (failed(verifyRankAtLeast(op, "input", input, 1)) ||
      failed(verifySameElements(op, {input, op.getType()})))
    return failure();
  Shape shape = input.getShape();
  shape[0] = op.getSegments().getType().getRows();
  if (failed(verifyShape(op, "input", input, shape)))
    return failure();
  shape[0] = op.getSegments().getType().getCount();
  return verifyShape(op, "result", op.getType(), shape);
}

LogicalResult FirstRowsOp::verify() { return verifyRowPerExample(*this); }

Tensors FirstRowsOp::decompose(ArrayRef<Tensor> x) {
  return {gather(x[0],
                 offsets(x[1]).slice(0, 0, getSegmentsType(x[1]).getCount()))};
}

LogicalResult LastRowsOp::verify() { return verifyRowPerExample(*this); }

Tensors LastRowsOp::decompose(ArrayRef<Tensor> x) {
  Tensor ends = offsets(x[1]).slice(0, 1, getSegmentsType(x[1]).getCount());
  return {gather(x[0], ends - 1)};
}

LogicalResult SequencePoolOp::verify() { return verifyRowPerExample(*this); }

Tensors SequencePoolOp::decompose(ArrayRef<Tensor> x) {
  Builder &b = x[0].getBuilder();
  ArrayRef<Dim> shape = getType().getShape();
  Tensor starts = offsets(x[1]);
  Tensor length =
      (starts.slice(0, 1, shape[0]) - starts.slice(0, 0, shape[0])).f32();
  Tensor y = scatterAdd(constant(b, getType().with(b.getF32Type()), 0),
                        segmentIds(x[1]), x[0].f32());
  if (getKind() != "sum") {
    Tensor count = max(length, 1);
    y = y / (getKind() == "sqrt" ? sqrt(count) : count).spread(shape);
  }
  return {select(length.spread(shape) > 0, y, getPad().value_or(0))};
}

} // namespace cogway::train
