// The element formula, gradient and simplifications of each pointwise op.

#include "dialects/Train/Ops.h"

#include "mlir/IR/PatternMatch.h"

#include <numbers>

using namespace mlir;

namespace cogway::train {

using Elements = ArrayRef<Lanes>;
using Gradients = ArrayRef<Tensor>;

Lanes NegOp::buildElement(Elements x) { return -x[0]; }
Tensors NegOp::buildGradient(Builder &b, Gradients dy) { return {-dy[0]}; }

Lanes ExpOp::buildElement(Elements x) { return exp(x[0]); }
Tensors ExpOp::buildGradient(Builder &b, Gradients dy) {
  return {dy[0] * Tensor(b, getResult())};
}

Lanes LogOp::buildElement(Elements x) { return log(x[0]); }
Tensors LogOp::buildGradient(Builder &b, Gradients dy) {
  return {dy[0] / Tensor(b, getInput())};
}

Lanes SqrtOp::buildElement(Elements x) { return sqrt(x[0]); }
Tensors SqrtOp::buildGradient(Builder &b, Gradients dy) {
  return {dy[0] * 0.5 / Tensor(b, getResult())};
}

Lanes TanhOp::buildElement(Elements x) { return tanh(x[0]); }
Tensors TanhOp::buildGradient(Builder &b, Gradients dy) {
  Tensor y = Tensor(b, getResult()).f32();
  return {dy[0] * (1 - y * y)};
}

Lanes ErfOp::buildElement(Elements x) { return erf(x[0]); }
Tensors ErfOp::buildGradient(Builder &b, Gradients dy) {
  Tensor x = Tensor(b, getInput()).f32();
  return {dy[0] * (exp(-(x * x)) * (2 * std::numbers::inv_sqrtpi))};
}

Lanes SigmoidOp::buildElement(Elements x) { return 1 / (1 + exp(-x[0])); }
Tensors SigmoidOp::buildGradient(Builder &b, Gradients dy) {
  Tensor y = Tensor(b, getResult()).f32();
  return {dy[0] * (y * (1 - y))};
}

Lanes StopGradientOp::buildElement(Elements x) { return x[0]; }
Tensors StopGradientOp::buildGradient(Builder &b, Gradients dy) { return {}; }

Lanes AddOp::buildElement(Elements x) { return x[0] + x[1]; }
Tensors AddOp::buildGradient(Builder &b, Gradients dy) {
  return {dy[0], dy[0]};
}

/// Scatters straight into the other addend, which saves a table of zeros and a
/// pass over it. A tied embedding's gradient has this form.
LogicalResult AddOp::canonicalize(AddOp op, PatternRewriter &rewriter) {
  for (unsigned side : {0, 1}) {
    auto scatter = op->getOperand(side).getDefiningOp<ScatterAddOp>();
    if (!scatter || !scatter->hasOneUse() || !isConstant(scatter.getTable(), 0))
      continue;
    rewriter.replaceOpWithNewOp<ScatterAddOp>(
        op, op.getType(), op->getOperand(1 - side), scatter.getIndices(),
        scatter.getUpdates());
    return success();
  }
  return failure();
}

Lanes SubOp::buildElement(Elements x) { return x[0] - x[1]; }
Tensors SubOp::buildGradient(Builder &b, Gradients dy) {
  return {dy[0], -dy[0]};
}

Lanes MulOp::buildElement(Elements x) { return x[0] * x[1]; }
Tensors MulOp::buildGradient(Builder &b, Gradients dy) {
  return {dy[0] * Tensor(b, getRhs()), dy[0] * Tensor(b, getLhs())};
}

OpFoldResult MulOp::fold(FoldAdaptor) {
  if (isConstant(getLhs(), 1))
    return getRhs();
  return isConstant(getRhs(), 1) ? getLhs() : OpFoldResult();
}

Lanes DivOp::buildElement(Elements x) { return x[0] / x[1]; }
Tensors DivOp::buildGradient(Builder &b, Gradients dy) {
  Tensor scaled = dy[0] / Tensor(b, getRhs());
  return {scaled, -scaled * Tensor(b, getResult())};
}

/// Sends the gradient to the operand that was chosen.
static Tensors route(Tensor choseLhs, Tensor dy) {
  return {select(choseLhs, dy, 0), select(choseLhs, 0, dy)};
}

Lanes MaxOp::buildElement(Elements x) { return max(x[0], x[1]); }
Tensors MaxOp::buildGradient(Builder &b, Gradients dy) {
  return route(Tensor(b, getLhs()) >= Tensor(b, getRhs()), dy[0]);
}

Lanes MinOp::buildElement(Elements x) { return min(x[0], x[1]); }
Tensors MinOp::buildGradient(Builder &b, Gradients dy) {
  return route(Tensor(b, getLhs()) <= Tensor(b, getRhs()), dy[0]);
}

Lanes AndOp::buildElement(Elements x) { return x[0] & x[1]; }

Lanes HashOp::buildElement(Elements x) { return hash(x[0], x[1]); }

LogicalResult CompareOp::verify() {
  return verifySameElements(*this, getOperandTypes());
}
Lanes CompareOp::buildElement(Elements x) {
  return compare(x[0], getRelation(), x[1]);
}

LogicalResult SelectOp::verify() {
  return verifySameElements(
      *this, {getLhs().getType(), getRhs().getType(), getType()});
}
Lanes SelectOp::buildElement(Elements x) { return select(x[0], x[1], x[2]); }
Tensors SelectOp::buildGradient(Builder &b, Gradients dy) {
  Tensors sides = route(Tensor(b, getCondition()), dy[0]);
  return {Tensor(), sides[0], sides[1]};
}

bool CastOp::isWidening() {
  return isHalf(getInput().getType().getElement()) &&
         getType().getElement().isF32();
}

// Kernels hold 16-bit floats in f32 lanes, and round after every op that gives
// one.
Lanes CastOp::buildElement(Elements x) {
  return x[0].convert(getType().isFloat() ? x[0].getBuilder().getF32Type()
                                          : getType().getElement());
}

Tensors CastOp::buildGradient(Builder &b, Gradients dy) { return {dy[0]}; }

OpFoldResult CastOp::fold(FoldAdaptor) {
  if (getInput().getType() == getType())
    return getInput();
  auto widening = getInput().getDefiningOp<CastOp>();
  if (widening && widening.isWidening() &&
      widening.getInput().getType() == getType())
    return widening.getInput();
  return {};
}

} // namespace cogway::train
