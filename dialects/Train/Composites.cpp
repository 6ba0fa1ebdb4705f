// The rules of the building blocks of models. An op with no gradient here gets
// that of its decomposition.

#include "dialects/Train/Ops.h"
#include "dialects/Train/Random.h"
#include "runtime/ABI/Names.h"

#include "llvm/ADT/StringExtras.h"

#include <numbers>

using namespace mlir;

namespace cogway::train {

using Labels = DimensionRule::Labels;

Tensors ReluOp::decompose(ArrayRef<Tensor> x) {
  return {select(x[0] <= 0, 0, x[0])};
}

Tensors SiluOp::decompose(ArrayRef<Tensor> x) {
  Tensor h = x[0].f32();
  return {h * sigmoid(h)};
}

Tensors GeluOp::decompose(ArrayRef<Tensor> x) {
  Tensor h = x[0].f32();
  if (!getTanh())
    return {h * (erf(h * (1 / std::numbers::sqrt2)) * 0.5 + 0.5)};
  // (1 + tanh(u)) / 2 = sigmoid(2u), which is cheaper and keeps small results
  // accurate.
  double slope = 2 * std::sqrt(2 / std::numbers::pi);
  return {h * sigmoid(h * (h * h * (slope * 0.044715) + slope))};
}

/// The sine of `x` plus `halfTurns` times pi.
static Tensor shiftedSine(Tensor x, double halfTurns) {
  // Pi in three parts, of which the first two multiply without rounding.
  constexpr double kHigh = 0x1.92p1, kMiddle = 0x1.fcp-11;
  Type i32 = x.getBuilder().getI32Type();
  Tensor turns = x.f32() * std::numbers::inv_pi + halfTurns;
  Tensor nearest = select(turns < 0, turns - 0.5, turns + 0.5).cast(i32);
  Tensor n = nearest.f32() - halfTurns;
  Tensor r = x.f32() - n * kHigh - n * kMiddle -
             n * (std::numbers::pi - kHigh - kMiddle);
  // Taylor's series, which is within 1e-11 for |r| <= pi / 2.
  std::array<double, 8> coefficients{1};
  for (size_t i = 1; i < coefficients.size(); ++i)
    coefficients[i] =
        -coefficients[i - 1] / static_cast<double>(2 * i * (2 * i + 1));
  std::ranges::reverse(coefficients);
  Tensor sine = r * polynomial(r * r, coefficients);
  return select(equal((nearest.f32() * 0.5).cast(i32) * 2, nearest), sine,
                -sine);
}

Tensors SinOp::decompose(ArrayRef<Tensor> x) { return {shiftedSine(x[0], 0)}; }
Tensors SinOp::buildGradient(Builder &b, ArrayRef<Tensor> dy) {
  return {dy[0] * cos(Tensor(b, getInput()))};
}

Tensors CosOp::decompose(ArrayRef<Tensor> x) {
  return {shiftedSine(x[0], 0.5)};
}
Tensors CosOp::buildGradient(Builder &b, ArrayRef<Tensor> dy) {
  return {-dy[0] * sin(Tensor(b, getInput()))};
}

Tensors LayerBoundaryOp::decompose(ArrayRef<Tensor> x) { return {x[0]}; }

LogicalResult LinearOp::verify() {
  return success(succeeded(verifyRankAtLeast(*this, "result", getType(), 1)) &&
                 succeeded(verifySameElements(
                     *this, {getInput().getType(), getWeight().getType()})));
}

DimensionRule LinearOp::getDimensionRule() {
  int64_t out = getType().getRank() - 1, in = out + 1;
  return {{DimensionRule::range(0, out, in),
           getTransposed() ? Labels{out, in} : Labels{in, out},
           {out}},
          {DimensionRule::range(0, out, out)}};
}

Tensors LinearOp::decompose(ArrayRef<Tensor> x) {
  ArrayRef<Dim> shape = x[0].getShape();
  Tensor rows = x[0].reshape({product(shape.drop_back()), shape.back()});
  Tensor y = matmul(rows, getTransposed() ? x[1].transpose() : x[1]);
  if (getBias())
    y = y + x[2];
  return {y.cast(getType().getElement()).reshape(getType().getShape())};
}

/// The letters of the two operands and the result.
static std::array<StringRef, 3> splitSpec(StringRef spec) {
  auto [operands, result] = spec.split("->");
  auto [lhs, rhs] = operands.split(',');
  return {lhs.trim(), rhs.trim(), result.trim()};
}

LogicalResult EinsumOp::verify() {
  if (!getSpec().contains("->") || !getSpec().contains(','))
    return emitOpError("spec must have the form \"ik,kj->ij\"");
  std::array<StringRef, 3> parts = splitSpec(getSpec());
  for (StringRef part : parts)
    for (char letter : part)
      if (!llvm::isAlpha(letter) || part.count(letter) > 1 ||
          getSpec().count(letter) < 2)
        return emitOpError() << "'" << letter << "' must be a letter that is "
                             << "in two or three tensors, once in each";
  return verifySameElements(*this, getOperandTypes());
}

DimensionRule EinsumOp::getDimensionRule() {
  auto [lhs, rhs, result] = splitSpec(getSpec());
  return {{Labels(lhs.bytes()), Labels(rhs.bytes())},
          {Labels(result.bytes())},
          /*sums=*/true};
}

Tensors EinsumOp::decompose(ArrayRef<Tensor> x) {
  auto [lhs, rhs, result] = splitSpec(getSpec());
  std::string batch, rows, columns, depth;
  for (char letter : result) {
    if (!lhs.contains(letter))
      columns += letter;
    else
      (rhs.contains(letter) ? batch : rows) += letter;
  }
  llvm::copy_if(lhs, std::back_inserter(depth),
                [&](char letter) { return !result.contains(letter); });

  auto sizes = [&](StringRef letters) {
    Shape shape;
    for (char letter : letters)
      shape.push_back(lhs.contains(letter) ? x[0].getShape()[lhs.find(letter)]
                                           : x[1].getShape()[rhs.find(letter)]);
    return shape;
  };
  auto reorder = [](Tensor tensor, StringRef from, StringRef to) {
    Axes dims;
    for (char letter : to)
      dims.push_back(static_cast<int64_t>(from.find(letter)));
    return tensor.transpose(dims);
  };
  auto toMatrices = [&](Tensor tensor, StringRef letters,
                        const std::string &down, const std::string &across) {
    Shape shape = sizes(batch);
    shape.push_back(product(sizes(down)));
    shape.push_back(product(sizes(across)));
    return reorder(tensor, letters, batch + down + across).reshape(shape);
  };
  Tensor left = toMatrices(x[0], lhs, rows, depth);
  Tensor y = matmul(left, toMatrices(x[1], rhs, depth, columns));
  std::string order = batch + rows + columns;
  return {reorder(y.reshape(sizes(order)), order, result)};
}

LogicalResult SplitOp::verify() {
  return verifyPieces(*this, getResultTypes(), getInput().getType(), getDim());
}

DimensionRule SplitOp::getDimensionRule() {
  return DimensionRule::elementwise(*this, getDim());
}

Tensors SplitOp::decompose(ArrayRef<Tensor> x) {
  Tensors pieces;
  Dim start;
  for (Value piece : getPieces()) {
    const Dim &size = typeOf(piece).getShape()[getDim()];
    pieces.push_back(x[0].slice(getDim(), start, size));
    start = start + size;
  }
  return pieces;
}

Tensors SplitOp::buildGradient(Builder &b, ArrayRef<Tensor> dy) {
  Tensors pieces;
  for (auto [gradient, piece] : llvm::zip_equal(dy, getPieces()))
    pieces.push_back(gradient ? gradient : constant(b, typeOf(piece), 0));
  return {concat(pieces, getDim())};
}

template <typename Op>
static LogicalResult verifyNorm(Op op) {
  if (op.getEpsilon() < 0 || !std::isfinite(op.getEpsilon()))
    return op.emitOpError("epsilon must be finite and not negative");
  return verifyRankAtLeast(op, "result", op.getType(), 1);
}

/// Each operand after the first has an element for each column.
static DimensionRule getNormRule(Operation *op) {
  int64_t last = typeOf(op->getResult(0)).getRank() - 1;
  Labels all = DimensionRule::range(0, last + 1);
  DimensionRule rule{{all}, {all}, /*sums=*/false, /*mixed=*/last};
  rule.operands.resize(op->getNumOperands(), Labels{last});
  return rule;
}

LogicalResult LayerNormOp::verify() { return verifyNorm(*this); }
DimensionRule LayerNormOp::getDimensionRule() { return getNormRule(*this); }

/// One over the root of each row's mean square.
static Tensor findScale(Tensor x, double epsilon) {
  return 1 / sqrt(rowMean(x * x) + epsilon);
}

/// `x` less its row's mean, and one over each row's deviation.
static std::pair<Tensor, Tensor> centre(Tensor x, double epsilon) {
  Tensor centred = x - rowMean(x).spread(x.getShape());
  return {centred, findScale(centred, epsilon)};
}

Tensors LayerNormOp::decompose(ArrayRef<Tensor> x) {
  auto [centred, scale] = centre(x[0].f32(), getEpsilon());
  return {centred * scale.spread(centred.getShape()) * x[1] + x[2]};
}

/// Keeps only the input. The statistics are rebuilt in the two passes over a
/// row that the gradient's own means need anyway.
Tensors LayerNormOp::buildGradient(Builder &b, ArrayRef<Tensor> dy) {
  ArrayRef<Dim> shape = getType().getShape();
  auto [centred, scale] = centre(Tensor(b, getInput()).f32(), getEpsilon());
  Tensor g = dy[0].f32() * Tensor(b, getWeight());
  Tensor along = rowMean(g * centred) * scale * scale;
  Tensor level = g - rowMean(g).spread(shape);
  Tensor dx = level - centred * along.spread(shape);
  Tensor wide = scale.spread(shape);
  Axes rows = axes(0, getType().getRank() - 1);
  return {dx * wide, sum(centred * wide * dy[0], rows), sum(dy[0], rows)};
}

LogicalResult RmsNormOp::verify() { return verifyNorm(*this); }
DimensionRule RmsNormOp::getDimensionRule() { return getNormRule(*this); }

Tensors RmsNormOp::decompose(ArrayRef<Tensor> x) {
  Tensor h = x[0].f32();
  return {h * findScale(h, getEpsilon()).spread(h.getShape()) * x[1]};
}

Tensors RmsNormOp::buildGradient(Builder &b, ArrayRef<Tensor> dy) {
  ArrayRef<Dim> shape = getType().getShape();
  Tensor x = Tensor(b, getInput()).f32();
  Tensor scale = findScale(x, getEpsilon());
  Tensor g = dy[0].f32() * Tensor(b, getWeight());
  Tensor along = rowMean(g * x) * scale * scale;
  Tensor dx = g - x * along.spread(shape);
  Tensor wide = scale.spread(shape);
  return {dx * wide, sum(x * wide * dy[0], axes(0, getType().getRank() - 1))};
}

LogicalResult SoftmaxOp::verify() {
  return verifyRankAtLeast(*this, "result", getType(), 1);
}

DimensionRule SoftmaxOp::getDimensionRule() {
  DimensionRule rule = DimensionRule::elementwise(*this);
  rule.mixed = getType().getRank() - 1;
  return rule;
}

Tensors SoftmaxOp::decompose(ArrayRef<Tensor> x) {
  ArrayRef<Dim> shape = getType().getShape();
  Tensor scores = x[0].f32();
  Tensor top = max(rowMax(scores), std::numeric_limits<float>::lowest());
  Tensor weights = exp(scores - top.spread(shape));
  // The top score contributes 1, so only a row of zeros is affected.
  return {weights * (1 / max(rowSum(weights), 0.5)).spread(shape)};
}

Tensors SoftmaxOp::buildGradient(Builder &b, ArrayRef<Tensor> dy) {
  Tensor y = Tensor(b, getResult()).f32();
  return {y * (dy[0] - rowSum(dy[0] * y).spread(y.getShape()))};
}

LogicalResult DropoutOp::verify() {
  return success(
      succeeded(verifyDropoutRate(*this, getRate())) &&
      succeeded(verifySameElements(*this, {getInput().getType(), getType()})) &&
      succeeded(verifyRankAtLeast(*this, "result", getType(),
                                  getKeys().getType().getRank())));
}

DimensionRule DropoutOp::getDimensionRule() {
  DimensionRule rule = DimensionRule::elementwise(*this);
  int64_t keyed = getKeys().getType().getRank();
  rule.operands[1].truncate(keyed);
  // Beyond the keys, the mask depends on the index.
  rule.mixed = keyed;
  return rule;
}

Tensors DropoutOp::decompose(ArrayRef<Tensor> x) {
  Tensor bits = randomBits(x[1], getStream().value_or(0), getType().getShape());
  Tensor kept = isKept(bits, getRate());
  return {drop(x[0].f32(), kept, getRate())};
}

OpFoldResult DropoutOp::fold(FoldAdaptor) {
  return getRate() == 0 ? getInput() : OpFoldResult();
}

LogicalResult CrossEntropyOp::verify() {
  double smoothing = getSmoothing().value_or(0);
  bool isShare = smoothing >= 0 && smoothing <= 1;
  if (!isShare)
    return emitOpError("smoothing must be from 0 to 1");
  return verifyRankAtLeast(*this, "logits", getLogits().getType(), 1);
}

Tensors CrossEntropyOp::decompose(ArrayRef<Tensor> x) {
  Tensor logits = x[0].f32();
  ArrayRef<Dim> shape = logits.getShape();
  Tensor classes = iota(logits.getBuilder(), shape, logits.getRank() - 1);
  Tensor isLabel = equal(classes, x[1].spread(shape));
  Tensor weighted = select(isLabel, logits, 0);
  if (double smoothing = getSmoothing().value_or(0); smoothing > 0) {
    Builder &b = logits.getBuilder();
    Tensor count = size(b, shape.back()).f32();
    Tensor others = smoothing / (getSparesLabel() ? max(count - 1, 1) : count);
    Tensor own = 1 - others * (count - 1);
    weighted =
        logits * select(isLabel, own.spread(shape), others.spread(shape));
  }
  Tensor picked = rowSum(weighted);
  Tensor top = stopGradient(rowMax(logits));
  Tensor logSum = log(rowSum(exp(logits - top.spread(shape))));
  Tensor loss = logSum + (top - picked);
  return {select(unequal(x[1], abi::kIgnoredLabel), loss, 0)};
}

LogicalResult IsTopOp::verify() {
  return verifyRankAtLeast(*this, "logits", getLogits().getType(), 1);
}

Tensors IsTopOp::decompose(ArrayRef<Tensor> x) {
  Tensor logits = x[0].f32();
  ArrayRef<Dim> shape = logits.getShape();
  Tensor classes = iota(logits.getBuilder(), shape, logits.getRank() - 1).f32();
  Tensor isHighest = equal(logits, rowMax(logits).spread(shape));
  Tensor first = -rowMax(
      select(isHighest, -classes, std::numeric_limits<float>::lowest()));
  return {equal(first, x[1].f32()).f32()};
}

} // namespace cogway::train
