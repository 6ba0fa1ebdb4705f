// The rules of the losses that read only a few rows of their weight.

#include "dialects/Train/Ops.h"

#include <cmath>

using namespace mlir;

namespace cogway::train {

/// `log(1 + exp(z))`. One condition picks both terms, so the gradient is right
/// at 0 too.
static Tensor softplus(Tensor z) {
  Tensor isPositive = z > 0;
  return select(isPositive, z, 0) + log(1 + exp(select(isPositive, -z, z)));
}

/// The logits `[rows, n]` of `classes`. `x` is the input, weight and bias.
static Tensor score(ArrayRef<Tensor> x, Tensor classes) {
  Tensor picked = gather(x[1], classes).f32();
  return rowSum(picked * x[0].f32().broadcast(picked.getShape(), {0, 2})) +
         gather(x[2], classes).f32();
}

template <typename Op>
static LogicalResult verifyLayer(Op op) {
  TensorType input = op.getInput().getType();
  TensorType weight = op.getWeight().getType();
  if (input.getRank() != 2 || weight.getRank() != 2)
    return op.emitOpError("input and weight must be matrices");
  const Dim &classes = weight.getShape().front();
  if (classes.getStatic().value_or(INT64_MAX) >= 1 << 30)
    return op.emitOpError("weight must have a fixed number of rows below 2^30");
  return success(
      succeeded(verifyShape(op, "weight", weight,
                            {classes, input.getShape().back()})) &&
      succeeded(verifyShape(op, "bias", op.getBias().getType(), classes)) &&
      succeeded(
          verifyShape(op, "result", op.getType(), input.getShape().front())));
}

/// Checks that `type` is `[rows, n]`, for a fixed `n`.
static LogicalResult verifyList(Operation *op, StringRef name, TensorType type,
                                const Dim &rows) {
  if (type.getRank() != 2 || !type.getShape().back().getStatic())
    return op->emitOpError() << name << " must be a matrix of fixed width";
  return verifyShape(op, name, type, {rows, type.getShape().back()});
}

namespace {
/// A random number from 0 to 1, as `(coarse + fine) / kSteps`. One `f32` has
/// too few bits to choose evenly among millions of classes.
struct Fraction {
  static constexpr int64_t kSteps = 4096;

  explicit Fraction(Tensor bits)
      : coarse(min(truncate(toUnit(bits) * kSteps), kSteps - 1)),
        fine(toUnit(hash(bits, 1))) {}

  static Tensor toUnit(Tensor bits) { return bits.f32() * 0x1p-32 + 0.5; }
  static Tensor truncate(Tensor x) {
    return x.cast(x.getBuilder().getI32Type());
  }

  Tensor pickUniform(int64_t classes) const {
    Tensor rest = (coarse * (classes % kSteps)).f32() + fine * classes;
    return min(coarse * (classes / kSteps) + truncate(rest * (1.0 / kSteps)),
               classes - 1);
  }

  Tensor pickLogUniform(int64_t classes) const {
    double step = std::log1p(classes) / kSteps;
    Tensor next = truncate(exp(coarse.f32() * step) * exp(fine * step));
    return min(max(next, 1), classes) - 1;
  }

  Tensor coarse, fine;
};

/// Walker's method: a class that is drawn uniformly stays with the chance
/// `keep`, and otherwise becomes its `alias`.
struct AliasTable {
  explicit AliasTable(ArrayAttr frequencies) {
    for (auto frequency : frequencies.getAsRange<FloatAttr>())
      shares.push_back(frequency.getValueAsDouble());
    double total = llvm::sum_of(shares);
    SmallVector<size_t> under, over;
    for (auto [index, share] : llvm::enumerate(shares)) {
      share /= total;
      keep.push_back(share * static_cast<double>(shares.size()));
      alias.push_back(static_cast<double>(index));
      (keep.back() < 1 ? under : over).push_back(index);
    }
    while (!under.empty() && !over.empty()) {
      size_t poor = under.pop_back_val(), rich = over.back();
      alias[poor] = static_cast<double>(rich);
      keep[rich] -= 1 - keep[poor];
      if (keep[rich] < 1)
        under.push_back(over.pop_back_val());
    }
  }

  std::vector<double> shares, keep, alias;
};
} // namespace

static Tensor lookUp(ArrayRef<double> values, Type element, Tensor indices) {
  Builder &b = indices.getBuilder();
  return gather(build<LiteralOp>(
                    b, TensorType::get({std::ssize(values)}, element), values),
                indices);
}

/// `log((c + 2) / (c + 1))` is `2 atanh(1 / (2c + 3))`, whose series keeps its
/// precision for a large `c`.
static Tensor getLogUniformShare(Tensor c, int64_t classes) {
  Tensor z = 1 / (c.f32() * 2 + 3);
  return z * polynomial(z * z, {1. / 11, 1. / 9, 1. / 7, 1. / 5, 1. / 3, 1}) *
         (2 / std::log1p(classes));
}

LogicalResult NceOp::verify() {
  if (failed(verifyLayer(*this)))
    return failure();
  ArrayRef<Dim> rows = getType().getShape();
  TensorType labels = getLabels().getType();
  if (failed(labels.getRank() < 2
                 ? verifyShape(*this, "labels", labels, rows)
                 : verifyList(*this, "labels", labels, rows.front())) ||
      failed(verifyShape(*this, "keys", getKeys().getType(), rows)) ||
      (getRowWeights() && failed(verifyShape(*this, "the rows' weights",
                                             getRowWeights().getType(), rows))))
    return failure();
  if (getNegatives() > 1 << 20)
    return emitOpError("may draw at most 2^20 negatives");
  ArrayAttr frequencies = getFrequenciesAttr();
  if (!frequencies)
    return success();
  if (getLogUniform())
    return emitOpError("cannot have both log_uniform and frequencies");
  if (int64_t classes = getIndexRange().second.getBound();
      std::ssize(frequencies) != classes)
    return emitOpError() << "has " << frequencies.size() << " frequencies for "
                         << classes << " classes";
  double total = 0;
  for (auto frequency : frequencies.getAsRange<FloatAttr>())
    total += frequency.getValueAsDouble() >= 0 ? frequency.getValueAsDouble()
                                               : std::nan("");
  if (!std::isnormal(total))
    return emitOpError(
        "frequencies must be finite, not negative, and not all 0");
  return success();
}

std::pair<Value, Dim> NceOp::getIndexRange() {
  return {getLabels(), getWeight().getType().getShape().front()};
}

Tensors NceOp::decompose(ArrayRef<Tensor> x) {
  Builder &b = x[0].getBuilder();
  int64_t count = getIndexRange().second.getBound();
  const Dim &rows = getType().getShape().front();
  Tensor labels = x[3].getRank() == 2 ? x[3] : x[3].broadcast({rows, 1}, {0});
  Tensor bits =
      randomBits(x[4], getStream().value_or(0), {rows, getNegatives()});
  Fraction fraction(bits);

  Tensor classes, q;
  if (getLogUniform()) {
    classes = concat({labels, fraction.pickLogUniform(count)}, 1);
    q = getLogUniformShare(classes, count);
  } else if (ArrayAttr frequencies = getFrequenciesAttr()) {
    AliasTable table(frequencies);
    Tensor first = fraction.pickUniform(count);
    Tensor stays = Fraction::toUnit(hash(bits, 2)) <
                   lookUp(table.keep, b.getF32Type(), first);
    classes =
        concat({labels, select(stays, first,
                               lookUp(table.alias, b.getI32Type(), first))},
               1);
    q = lookUp(table.shares, b.getF32Type(), classes);
  } else {
    classes = concat({labels, fraction.pickUniform(count)}, 1);
    q = constant(b, classes.getType().with(b.getF32Type()),
                 1 / static_cast<double>(count));
  }

  // A label that is never drawn has no noise, and then no loss.
  Tensor logK = log(max(q * getNegatives(), 1e-37));
  Tensor logRatio = -softplus(-score(x, classes)) - logK;
  Tensor isLabel =
      iota(b, classes.getShape(), 1) < labels.getShape().back().getBound();
  Tensor loss = rowSum(softplus(select(isLabel, -logRatio, logRatio)));
  return {getRowWeights() ? loss * x[5] : loss};
}

LogicalResult HsigmoidOp::verify() {
  if (failed(verifyLayer(*this)))
    return failure();
  const Dim &rows = getType().getShape().front();
  TensorType targets = getTargets().getType();
  if (!getBits())
    return verifyShape(*this, "labels", targets, rows);
  return success(succeeded(verifyList(*this, "nodes", targets, rows)) &&
                 succeeded(verifyShape(*this, "bits", getBits().getType(),
                                       targets.getShape())));
}

std::pair<Value, Dim> HsigmoidOp::getIndexRange() {
  return {getTargets(),
          getWeight().getType().getShape().front() + (getBits() ? 0 : 1)};
}

abi::Ignored HsigmoidOp::getIgnored() {
  return getBits() ? abi::Ignored::Negative : abi::Ignored::None;
}

/// The nodes and bits of each label's path in the complete tree. The dialect
/// has no shifts, so the bits are taken off from the top.
static std::pair<Tensor, Tensor> findPaths(Tensor labels, int64_t classes) {
  int64_t depth = llvm::Log2_64(2 * classes - 1);
  Shape shape{labels.getShape().front(), depth};
  Tensor place = iota(labels.getBuilder(), shape, 1);
  Tensor rest = labels.spread(shape) + classes;
  Tensor above = rest.like(0), bits = above;
  for (int64_t position = depth; position >= 0; --position) {
    Tensor bit = (rest >= (int64_t{1} << position)).cast(rest.getElement());
    rest = rest - bit * (int64_t{1} << position);
    above = select(place < position, above * 2 + bit, above);
    bits = select(equal(place, position), bit, bits);
  }
  return {above - 1, bits};
}

Tensors HsigmoidOp::decompose(ArrayRef<Tensor> x) {
  auto [nodes, bits] = getBits()
                           ? std::pair(x[3], x[4])
                           : findPaths(x[3], getIndexRange().second.getBound());
  ArrayRef<Dim> shape = nodes.getShape();
  Tensor place = iota(nodes.getBuilder(), shape, 1).f32();
  Tensor length = -rowMax(select(nodes < 0, -place, -shape[1].getBound()));
  Tensor isOnPath = place < length.spread(shape);
  // Past its end, a path stays at its first node, so that it touches no other
  // row of a sparse table.
  Tensor first = nodes.slice(1, 0, 1).reshape(shape[0]).spread(shape);
  Tensor z = score(x, select(isOnPath, nodes, max(first, 0)));
  Tensor fixed = stopGradient(z);
  z = min(max(fixed, -40), 40) + (z - fixed);
  return {rowSum(select(isOnPath, softplus(select(equal(bits, 0), z, -z)), 0))};
}

} // namespace cogway::train
