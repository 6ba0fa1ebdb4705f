// The rules of the primitives that combine many elements.

#include "dialects/Train/Ops.h"

#include <limits>

using namespace mlir;

namespace cogway::train {

using Labels = DimensionRule::Labels;

LogicalResult ReduceOp::verify() {
  if (!isSum() && !getType().isFloat())
    return emitOpError("takes no maximum of integers");
  return verifyAxes(*this, getDims(), getInput().getType());
}

bool ReduceOp::isAlongRows() {
  return getDims() == Axes{getInput().getType().getRank() - 1};
}

double ReduceOp::getIdentity() {
  return isSum() ? 0 : -std::numeric_limits<double>::infinity();
}

Lanes ReduceOp::combine(Lanes accumulator, Lanes element) {
  return isSum() ? accumulator + element : max(accumulator, element);
}

DimensionRule ReduceOp::getDimensionRule() {
  Labels input = DimensionRule::range(0, getInput().getType().getRank());
  Labels kept = input;
  for (int64_t dim : getDims())
    llvm::erase(kept, dim);
  return {{input}, {kept}, isSum()};
}

Tensors ReduceOp::buildGradient(Builder &b, ArrayRef<Tensor> dy) {
  Tensor x(b, getInput());
  Axes kept(getDimensionRule().results.front());
  if (isSum())
    return {dy[0].broadcast(x.getShape(), kept)};
  Tensor isMax = equal(x, Tensor(b, getResult()).broadcast(x.getShape(), kept));
  Tensor share = dy[0] / sum(isMax, getDims());
  return {select(isMax, share.broadcast(x.getShape(), kept), 0)};
}

OpFoldResult ReduceOp::fold(FoldAdaptor) {
  return getDims().empty() ? getInput() : OpFoldResult();
}

LogicalResult PartialSumOp::verify() {
  TensorType input = getInput().getType();
  if (failed(verifyRankAtLeast(*this, "input", input, 2)))
    return failure();
  ArrayRef<Dim> shape = getType().getShape();
  if (shape.size() != 2 || !shape[0].getStatic() ||
      shape[1] != input.getShape().back())
    return emitOpError() << "result must be a fixed number of rows of size "
                         << input.getShape().back().str();
  return success();
}

LogicalResult MatmulOp::verify() {
  return success(succeeded(verifyRankAtLeast(*this, "result", getType(), 2)) &&
                 succeeded(verifySameElements(*this, getOperandTypes())));
}

DimensionRule MatmulOp::getDimensionRule() {
  int64_t m = getType().getRank() - 2, n = m + 1, k = m + 2;
  return {
      {DimensionRule::range(0, m, {m, k}), DimensionRule::range(0, m, {k, n})},
      {DimensionRule::range(0, m, {m, n})},
      /*sums=*/true};
}

Tensors MatmulOp::buildGradient(Builder &b, ArrayRef<Tensor> dy) {
  Tensor lhs(b, getLhs()), rhs(b, getRhs());
  Tensor gradient = dy[0].cast(lhs.getElement());
  return {matmul(gradient, rhs.transpose()), matmul(lhs.transpose(), gradient)};
}

Dim MatmulOp::getFlops() {
  const Dim &depth = getLhs().getType().getShape().back();
  return product(getType().getShape()) * depth * 2;
}

bool MatmulOp::takesEpilogue() { return true; }

template <typename Op>
static LogicalResult verifyScatter(Op op) {
  TensorType table = op.getTable().getType();
  return success(
      succeeded(verifyRankAtLeast(op, "table", table, 1)) &&
      succeeded(verifyShape(op, "result", op.getType(), table.getShape())) &&
      succeeded(verifySameElements(
          op, {table, op.getUpdates().getType(), op.getType()})));
}

LogicalResult ScatterOp::verify() { return verifyScatter(*this); }
LogicalResult ScatterAddOp::verify() { return verifyScatter(*this); }

Tensors ScatterAddOp::buildGradient(Builder &b, ArrayRef<Tensor> dy) {
  return {dy[0], Tensor(), gather(dy[0], {b, getIndices()})};
}

} // namespace cogway::train
