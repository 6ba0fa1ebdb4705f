// The rules of the primitives that make or move elements.

#include "dialects/Train/Ops.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;

namespace cogway::train {

using Labels = DimensionRule::Labels;

double ConstantOp::getNumber() {
  if (auto integer = dyn_cast<IntegerAttr>(getValue()))
    return static_cast<double>(integer.getInt());
  return cast<FloatAttr>(getValue()).getValueAsDouble();
}

LogicalResult ConstantOp::verify() {
  auto integer = dyn_cast<IntegerAttr>(getValue());
  if (!getType().isFloat() && !(integer && llvm::isInt<32>(integer.getInt())))
    return emitOpError() << "value " << getValue() << " is not an i32";
  return success();
}

LogicalResult LiteralOp::verify() {
  if (Dim count = product(getType().getShape());
      count != std::ssize(getValues()))
    return emitOpError() << "has " << getValues().size() << " values for "
                         << count.str() << " elements";
  for (double value : getValues())
    if (!getType().isFloat() &&
        (value != std::trunc(value) || std::abs(value) > INT32_MAX))
      return emitOpError() << "value " << value << " is not an i32";
  return success();
}

LogicalResult IotaOp::verify() {
  return verifyAxes(*this, getDim(), getType());
}

DimensionRule IotaOp::getDimensionRule() {
  return DimensionRule::elementwise(*this, getDim());
}

LogicalResult BroadcastOp::verify() {
  return verifyAxes(*this, getDims(), getType());
}

DimensionRule BroadcastOp::getDimensionRule() {
  return {{Labels(getDims())}, {DimensionRule::range(0, getType().getRank())}};
}

Tensors BroadcastOp::buildGradient(Builder &b, ArrayRef<Tensor> dy) {
  Axes added = axes(0, getType().getRank());
  for (int64_t dim : getDims())
    llvm::erase(added, dim);
  return {sum(dy[0], added)};
}

LogicalResult BroadcastOp::canonicalize(BroadcastOp op,
                                        PatternRewriter &rewriter) {
  if (op.getInput().getType() == op.getType()) {
    rewriter.replaceOp(op, op.getInput());
    return success();
  }
  auto constant = op.getInput().getDefiningOp<ConstantOp>();
  if (!constant)
    return failure();
  rewriter.replaceOpWithNewOp<ConstantOp>(op, op.getType(),
                                          constant.getValue());
  return success();
}

LogicalResult TransposeOp::verify() {
  Axes sorted = getDims();
  llvm::sort(sorted);
  if (sorted != axes(0, getInput().getType().getRank()))
    return emitOpError() << "dims must name each dimension once, but are "
                         << getDimsAttr();
  return success();
}

DimensionRule TransposeOp::getDimensionRule() {
  return {{DimensionRule::range(0, std::ssize(getDims()))},
          {Labels(getDims())}};
}

Tensors TransposeOp::buildGradient(Builder &b, ArrayRef<Tensor> dy) {
  return {dy[0].transpose(invertPermutationVector(getDims()))};
}

bool TransposeOp::swapsLastTwo() {
  Axes dims = getDims();
  if (dims.size() < 2)
    return false;
  std::swap(dims.end()[-2], dims.back());
  return llvm::is_sorted(dims);
}

/// Moves a transpose toward the operands of a matrix product, whose packing
/// absorbs it, so that no transposed copy is ever stored.
LogicalResult TransposeOp::canonicalize(TransposeOp op,
                                        PatternRewriter &rewriter) {
  Builder b(op.getLoc(), rewriter);
  Axes dims = op.getDims();
  auto replace = [&](Tensor with) {
    rewriter.replaceOp(op, with.cast(op.getType().getElement()).get());
    return success();
  };
  if (llvm::is_sorted(dims))
    return replace({b, op.getInput()});
  if (auto inner = op.getInput().getDefiningOp<TransposeOp>())
    return replace(Tensor(b, inner.getInput())
                       .transpose(applyPermutation(inner.getDims(), dims)));

  auto product = op.getInput().getDefiningOp<MatmulOp>();
  if (!product || !product->hasOneUse() || !op.swapsLastTwo())
    return failure();
  Tensor lhs = Tensor(b, product.getRhs()).transpose();
  return replace(matmul(lhs, Tensor(b, product.getLhs()).transpose()));
}

LogicalResult ReshapeOp::verify() {
  Dim from = product(getInput().getType().getShape());
  Dim to = product(getType().getShape());
  if (from != to)
    return emitOpError() << "cannot turn " << from.str() << " elements into "
                         << to.str();
  return success();
}

/// Leading dimensions that stay as they are map through.
DimensionRule ReshapeOp::getDimensionRule() {
  ArrayRef<Dim> from = getInput().getType().getShape();
  ArrayRef<Dim> to = getType().getShape();
  Labels input = DimensionRule::range(0, std::ranges::mismatch(from, to).in1 -
                                             from.begin());
  Labels result = input;
  input.resize(from.size(), DimensionRule::kOpaque);
  result.resize(to.size(), DimensionRule::kOpaque);
  return {{input}, {result}};
}

Tensors ReshapeOp::buildGradient(Builder &b, ArrayRef<Tensor> dy) {
  return {dy[0].reshape(getInput().getType().getShape())};
}

OpFoldResult ReshapeOp::fold(FoldAdaptor) {
  if (getInput().getType() == getType())
    return getInput();
  auto inner = getInput().getDefiningOp<ReshapeOp>();
  if (!inner)
    return {};
  getInputMutable().assign(inner.getInput());
  return getResult();
}

/// A reshape reads memory, so it goes on the 16-bit side of a cast.
LogicalResult ReshapeOp::canonicalize(ReshapeOp op, PatternRewriter &rewriter) {
  Builder b(op.getLoc(), rewriter);
  ArrayRef<Dim> shape = op.getType().getShape();
  if (auto before = op.getInput().getDefiningOp<CastOp>();
      before && before.isWidening()) {
    rewriter.replaceOp(op,
                       Tensor(b, before.getInput()).reshape(shape).f32().get());
    return success();
  }
  auto after = op->hasOneUse() ? dyn_cast<CastOp>(*op->user_begin()) : CastOp();
  // An argument is in memory already, and its cast never is.
  if (!after || !isHalf(after.getType().getElement()) ||
      isViewOfArgument(op.getInput()))
    return failure();
  Tensor narrow = Tensor(b, op.getInput()).cast(after.getType().getElement());
  rewriter.replaceOp(after, narrow.reshape(shape).get());
  rewriter.eraseOp(op);
  return success();
}

Dim SliceOp::getOffset() {
  if (auto fixed = dyn_cast<IntegerAttr>(getStart()))
    return fixed.getInt();
  return cast<DimAttr>(getStart()).getValue();
}

LogicalResult SliceOp::verify() {
  TensorType input = getInput().getType();
  if (failed(verifyAxes(*this, getDim(), input)) ||
      failed(verifyAxes(*this, getDim(), getType())))
    return failure();
  Dim end = getOffset() + getType().getShape()[getDim()];
  const Dim &size = input.getShape()[getDim()];
  if (getOffset().canBeNegative() || (size - end).canBeNegative())
    return emitOpError() << "range from " << getOffset().str() << " to "
                         << end.str() << " may leave a dimension of size "
                         << size.str();
  return success();
}

DimensionRule SliceOp::getDimensionRule() {
  return DimensionRule::elementwise(*this, getDim());
}

Tensors SliceOp::buildGradient(Builder &b, ArrayRef<Tensor> dy) {
  Shape shape = getInput().getType().getShape();
  Dim after = shape[getDim()] - getOffset() - dy[0].getShape()[getDim()];
  Tensors pieces;
  auto pad = [&](const Dim &size) {
    shape[getDim()] = size;
    if (size != 0)
      pieces.push_back(constant(b, dy[0].getType().with(shape), 0));
  };
  pad(getOffset());
  pieces.push_back(dy[0]);
  pad(after);
  return {concat(pieces, getDim())};
}

LogicalResult ConcatOp::verify() {
  return verifyPieces(*this, getOperandTypes(), getType(), getDim());
}

bool ConcatOp::isPadding() {
  return getNumOperands() == 2 && getDim() + 1 == getType().getRank() &&
         getType().getShape().back().getStatic() &&
         typeOf(getOperand(0)).getShape().back().getStatic() &&
         isConstant(getOperand(1), 0);
}

DimensionRule ConcatOp::getDimensionRule() {
  return DimensionRule::elementwise(*this, getDim());
}

Tensors ConcatOp::buildGradient(Builder &b, ArrayRef<Tensor> dy) {
  SmallVector<Type> pieces;
  for (Value input : getInputs())
    pieces.push_back(typeOf(input).with(dy[0].getElement()));
  return wrap(b,
              SplitOp::create(b, pieces, dy[0].get(), getDim()).getResults());
}

LogicalResult GatherOp::verify() {
  return success(
      succeeded(verifyRankAtLeast(*this, "table", getTable().getType(), 1)) &&
      succeeded(verifySameElements(*this, {getTable().getType(), getType()})));
}

DimensionRule GatherOp::getDimensionRule() {
  return DimensionRule::pickRows(getTable(), getIndices());
}

std::pair<Value, Dim> GatherOp::getIndexRange() {
  return {getIndices(), getTable().getType().getShape().front()};
}

Tensors GatherOp::buildGradient(Builder &b, ArrayRef<Tensor> dy) {
  Tensor zeros = constant(b, getTable().getType().with(b.getF32Type()), 0);
  Tensor indices(b, getIndices()), rows = dy[0].f32();
  if (std::optional<int64_t> frozen = getFrozenRow())
    rows = select(unequal(indices.spread(rows.getShape()), *frozen), rows, 0);
  return {scatterAdd(zeros, indices, rows)};
}

} // namespace cogway::train
