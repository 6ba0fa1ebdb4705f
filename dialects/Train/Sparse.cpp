// The rules of the ops that make and read sparse messages.

#include "dialects/Train/Ops.h"

using namespace mlir;

namespace cogway::train {

/// Indices are `i32`.
static LogicalResult verifyDense(Operation *op, TensorType type) {
  int64_t size = product(type.getShape()).getStatic().value_or(0);
  if (size < 1 || size > INT32_MAX)
    return op->emitOpError() << "needs a fixed size from 1 to " << INT32_MAX
                             << ", which " << type << " does not have";
  return success();
}

static LogicalResult verifyMessages(Operation *op, TensorType type) {
  ArrayRef<Dim> shape = type.getShape();
  if (shape.size() != 3 || !shape[0].getStatic() || shape[1] != 2)
    return op->emitOpError()
           << "messages must be i32[count, 2, K], but are " << type;
  return success();
}

static LogicalResult verifyMessage(Operation *op, TensorType type,
                                   TensorType dense) {
  if (failed(verifyDense(op, dense)) || failed(verifyMessages(op, type)) ||
      failed(verifyShape(op, "a message", type, {1, 2, type.getShape()[2]})))
    return failure();
  if ((product(dense.getShape()) - type.getShape()[2]).canBeNegative())
    return op->emitOpError() << type << " has more entries than " << dense;
  return success();
}

/// `counts` must have a row for each part of the vector `input`.
static LogicalResult verifyCounts(Operation *op, TensorType input,
                                  TensorType counts, int64_t part) {
  if (failed(verifyDense(op, input)) ||
      failed(verifyShape(op, "input", input, product(input.getShape()))) ||
      failed(verifyRankAtLeast(op, "counts", counts, 2)) ||
      failed(verifyDense(op, counts)))
    return failure();
  int64_t parts = llvm::divideCeilSigned(input.getShape()[0].getBound(), part);
  return verifyShape(op, "counts", counts, {parts, counts.getShape().back()});
}

LogicalResult TopKOp::verify() {
  return verifyMessage(*this, getType(), getInput().getType());
}

Tensors TopKOp::decompose(ArrayRef<Tensor> x) {
  // Each part has a row of counts, which must stay small beside it.
  constexpr int64_t kShortestPart = 32768, kMostParts = 256;
  Builder &b = x[0].getBuilder();
  int64_t elements = product(x[0].getShape()).getBound();
  int64_t part = kShortestPart *
                 llvm::divideCeilSigned(elements, kShortestPart * kMostParts);
  int64_t parts = llvm::divideCeilSigned(elements, part);
  Tensor flat = x[0].reshape({elements});
  Tensor wanted = size(b, getType().getShape().back());

  Tensor threshold = wanted.like(0), counts;
  int64_t shift = 31;
  for (int64_t bits : {11, 10, 10}) {
    shift -= bits;
    int64_t digits = int64_t{1} << bits;
    counts = build<CountAtLeastOp>(b, getType().with({parts, digits + 1}), flat,
                                   threshold, part, shift);
    Tensor totals = build<ReduceOp>(b, getType().with(Shape{digits + 1}),
                                    counts, "sum", Axes{0});
    Tensor reached = rowSum(totals >= wanted).cast(b.getI32Type());
    threshold = threshold + (min(reached, digits) - 1) * (int64_t{1} << shift);
  }
  return {build<TakeAtLeastOp>(b, getType(), flat, threshold, counts, part)};
}

LogicalResult CountAtLeastOp::verify() {
  return success(succeeded(verifyShape(*this, "low", getLow().getType(), {})) &&
                 succeeded(verifyCounts(*this, getInput().getType(), getType(),
                                        getPart())));
}

LogicalResult TakeAtLeastOp::verify() {
  TensorType input = getInput().getType(), counts = getCounts().getType();
  if (failed(verifyShape(*this, "threshold", getThreshold().getType(), {})) ||
      failed(verifyCounts(*this, input, counts, getPart())))
    return failure();
  if (!llvm::isPowerOf2_64(counts.getShape().back().getBound() - 1))
    return emitOpError("counts must have one more limit than a power of two");
  return verifyMessage(*this, getType(), input);
}

LogicalResult EraseOp::verify() {
  return success(
      succeeded(
          verifyShape(*this, "condition", getCondition().getType(), {})) &&
      succeeded(verifyShape(*this, "result", getType(),
                            getInput().getType().getShape())) &&
      succeeded(verifyMessage(*this, getMessage().getType(), getType())));
}

OpOperand *EraseOp::getOverwritten() { return &getInputMutable(); }

LogicalResult DensifyOp::verify() {
  return success(succeeded(verifyDense(*this, getType())) &&
                 succeeded(verifyMessages(*this, getMessages().getType())));
}

} // namespace cogway::train
