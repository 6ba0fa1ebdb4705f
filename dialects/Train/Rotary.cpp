// The rules of rotary positions.

#include "dialects/Train/Ops.h"

using namespace mlir;

namespace cogway::train {

LogicalResult RotaryOp::verify() {
  auto getWidth = [](TensorType type) {
    return type.getRank() == 2 ? type.getShape()[1].getStatic().value_or(0) : 0;
  };
  int64_t width = getWidth(getType()), half = getWidth(getCosines().getType());
  if (width == 0 || half == 0)
    return emitOpError("input and angles must be rows of a fixed width");
  if (width % (2 * half) != 0)
    return emitOpError() << "heads of size " << 2 * half
                         << " do not divide the width " << width;
  return success(succeeded(verifyShape(*this, "input", getInput().getType(),
                                       getType().getShape())) &&
                 succeeded(verifyShape(*this, "sines", getSines().getType(),
                                       getCosines().getType().getShape())));
}

DimensionRule RotaryOp::getDimensionRule() {
  return DimensionRule::elementwise(*this, 1);
}

/// `x` as `[rows, heads, D]`, where `angles` is `[rows, D / 2]`.
static Tensor toHeads(Tensor x, Tensor angles) {
  int64_t headSize = 2 * angles.getShape()[1].getBound();
  return x.reshape(
      {x.getShape()[0], x.getShape()[1].getBound() / headSize, headSize});
}

static std::pair<Tensor, Tensor> halve(Tensor heads) {
  int64_t half = heads.getShape()[2].getBound() / 2;
  return {heads.slice(2, 0, half), heads.slice(2, half, half)};
}

/// Only views are joined, so that all of it is one kernel that stores no half.
static Tensor turn(Tensor x, Tensor cosines, Tensor sines, bool isBackward) {
  Tensor heads = toHeads(x, cosines);
  auto [first, second] = halve(heads);
  auto repeat = [shape = first.getShape()](Tensor angles) {
    Tensor half = angles.broadcast(shape, {0, 2});
    return concat({half, half}, 2).f32();
  };
  Tensor own = heads.f32() * repeat(cosines);
  Tensor other = concat({second, first}, 2).f32() * repeat(sines);
  Tensor channel = iota(x.getBuilder(), heads.getShape(), 2);
  int64_t half = first.getShape()[2].getBound();
  Tensor y = own + select(isBackward ? channel < half : channel >= half, other,
                          -other);
  return y.cast(x.getElement()).reshape(x.getShape());
}

Tensors RotaryOp::decompose(ArrayRef<Tensor> x) {
  return {turn(x[0], x[1], x[2], /*isBackward=*/false)};
}

Tensors RotaryOp::buildGradient(Builder &b, ArrayRef<Tensor> dy) {
  Tensor cosines(b, getCosines());
  auto [first, second] = halve(toHeads({b, getInput()}, cosines).f32());
  auto [dFirst, dSecond] = halve(toHeads(dy[0], cosines).f32());
  return {turn(dy[0], cosines, {b, getSines()}, /*isBackward=*/true),
          sum(dFirst * first + dSecond * second, {1}),
          sum(dSecond * first - dFirst * second, {1})};
}

} // namespace cogway::train
