// The rules of attention. Its decompositions are quadratic in the whole batch:
// they define the op for the interpreter, and kernels use a skeleton instead.

#include "dialects/Train/Ops.h"
#include "dialects/Train/Random.h"

#include "mlir/IR/PatternMatch.h"

#include <limits>

using namespace mlir;

namespace cogway::train {

static int64_t getWidth(Value matrix) {
  return typeOf(matrix).getShape()[1].getBound();
}

Value findExtra(ValueRange extras, unsigned bits) {
  auto found = llvm::find_if(extras, [&](Value extra) {
    TensorType type = typeOf(extra);
    return bits == 0 ? type.isFloat() : type.getElement().isInteger(bits);
  });
  return found == extras.end() ? Value() : *found;
}

/// 0 unless `bias` is a vector of a fixed size.
static int64_t getLength(Value bias) {
  return bias && typeOf(bias).getRank() == 1
             ? typeOf(bias).getShape()[0].getStatic().value_or(0)
             : 0;
}

template <typename Op>
static AttentionSpec buildSpec(Op op) {
  int64_t headSize = getWidth(op.getQuery()) / op.getHeads();
  double rate = op.getRate().value_or(0);
  return {op.getQuery(),
          op.getKey(),
          op.getValue(),
          op.getQuerySegments(),
          op.getKeySegments(),
          rate > 0 ? op.getRowKeys() : Value(),
          op.getHeads(),
          getWidth(op.getKey()) / headSize,
          headSize,
          op.getCausal(),
          op.getScale().value_or(1 / std::sqrt(headSize)),
          rate,
          op.getStream().value_or(0),
          op.getBias(),
          getLength(op.getBias()) / op.getHeads(),
          op.getKeyMask()};
}

AttentionSpec AttentionOp::getSpec() { return buildSpec(*this); }
AttentionSpec AttentionGradOp::getSpec() { return buildSpec(*this); }

template <typename Op>
static LogicalResult verifyAttention(Op op) {
  for (Value matrix : {op.getQuery(), op.getKey()})
    if (typeOf(matrix).getRank() != 2 ||
        !typeOf(matrix).getShape()[1].getStatic())
      return op.emitOpError("query and key must be rows of a fixed width");
  int64_t width = getWidth(op.getQuery()), keyWidth = getWidth(op.getKey());
  if (width % op.getHeads() != 0)
    return op.emitOpError()
           << op.getHeads() << " heads do not divide the width " << width;
  if (keyWidth % (width / op.getHeads()) != 0 || width % keyWidth != 0)
    return op.emitOpError() << "key width " << keyWidth << " is not a number "
                            << "of heads that divides " << op.getHeads();
  SegmentsType queries = op.getQuerySegments().getType();
  SegmentsType keys = op.getKeySegments().getType();
  if (queries.getCount() != keys.getCount())
    return op.emitOpError("queries and keys differ in their examples");
  SmallVector<Value> extras{op.getBias(), op.getKeyMask(), op.getRowKeys()};
  llvm::erase(extras, Value());
  if (!llvm::equal(extras, op.getExtras()))
    return op.emitOpError(
        "takes at most a bias, a key mask and then row keys as extras");
  if (int64_t length = getLength(op.getBias());
      op.getBias() && (length < 3 * op.getHeads() ||
                       length % (2 * op.getHeads()) != op.getHeads()))
    return op.emitOpError("bias must be a vector with an odd number of entries "
                          "for each head, at least 3");
  double rate = op.getRate().value_or(0);
  if (rate > 0 && !op.getRowKeys())
    return op.emitOpError("needs row keys for its dropout");

  auto check = [&](StringRef name, Value value, const Shape &shape) {
    return !value || succeeded(verifyShape(op, name, typeOf(value), shape));
  };
  return success(
      succeeded(verifyDropoutRate(op, rate)) &&
      check("query", op.getQuery(), {queries.getRows(), width}) &&
      check("key", op.getKey(), {keys.getRows(), keyWidth}) &&
      check("value", op.getValue(), {keys.getRows(), keyWidth}) &&
      check("output", op.getOutput(), {queries.getRows(), width}) &&
      check("log sum", op.getLogSum(), {op.getHeads(), queries.getRows()}) &&
      check("key mask", op.getKeyMask(), {keys.getRows()}) &&
      check("row keys", op.getRowKeys(), {queries.getRows()}));
}

LogicalResult AttentionOp::verify() { return verifyAttention(*this); }

/// A row for each example.
template <typename Op>
static TensorType getBiasGradType(Op op) {
  return typeOf(op.getBias())
      .with(Shape{op.getQuerySegments().getType().getCount(),
                  getLength(op.getBias())});
}

LogicalResult AttentionGradOp::verify() {
  if (getBiasGrad() &&
      (!getBias() || getBiasGrad().getType() != getBiasGradType(*this)))
    return emitOpError("bias gradient must be like the bias for each example");
  auto check = [&](StringRef name, Value gradient, Value of) {
    return succeeded(
        verifyShape(*this, name, typeOf(gradient), typeOf(of).getShape()));
  };
  return success(succeeded(verifyAttention(*this)) &&
                 check("output gradient", getOutputGrad(), getOutput()) &&
                 check("query gradient", getQueryGrad(), getQuery()) &&
                 check("key gradient", getKeyGrad(), getKey()) &&
                 check("value gradient", getValueGrad(), getValue()));
}

/// A frozen bias needs no gradient.
LogicalResult AttentionGradOp::canonicalize(AttentionGradOp op,
                                            PatternRewriter &rewriter) {
  if (!op.getBiasGrad() || !op.getBiasGrad().use_empty())
    return failure();
  ResultRange kept = op.getResults().drop_back();
  auto shorter = AttentionGradOp::create(rewriter, op.getLoc(), TypeRange(kept),
                                         op.getOperands(),
                                         op->getAttrDictionary().getValue());
  rewriter.replaceAllUsesWith(kept, shorter.getResults());
  rewriter.eraseOp(op);
  return success();
}

/// The work of one of attention's matrix products.
static Dim getProductFlops(const AttentionSpec &spec) {
  Dim keys = cast<SegmentsType>(spec.keySegments.getType()).getLongest();
  return product(typeOf(spec.query).getShape()) * keys * (spec.causal ? 1 : 2);
}

Dim AttentionOp::getFlops() { return getProductFlops(getSpec()) * 2; }
Dim AttentionGradOp::getFlops() { return getProductFlops(getSpec()) * 5; }

bool AttentionOp::takesConcat() { return false; }
bool AttentionGradOp::takesConcat() { return true; }

Tensors AttentionOp::buildGradient(Builder &b, ArrayRef<Tensor> dy) {
  if (!dy[0])
    return {};
  SmallVector<Value> operands(getOperands().take_front(5));
  operands.append({getOutput(), getLogSum(), dy[0].get()});
  llvm::append_range(operands, getExtras());
  SmallVector<Type> types{getQuery().getType(), getKey().getType(),
                          getValue().getType()};
  if (getBias())
    types.push_back(getBiasGradType(*this));
  auto op = AttentionGradOp::create(b, types, operands,
                                    (*this)->getAttrDictionary().getValue());
  Tensors gradients = wrap(b, op.getResults().take_front(3));
  if (getBias())
    gradients.append({{}, {}, sum({b, op.getBiasGrad()}, {0})});
  return gradients;
}

namespace {
/// Attention as dense `[heads, queries, keys]` tensors over the whole batch.
class DenseAttention {
public:
  DenseAttention(Builder &b, const AttentionSpec &spec)
      : b(b), spec(spec), query(toHeads({b, spec.query})),
        key(toHeads({b, spec.key})), value(toHeads({b, spec.value})),
        shape{spec.heads, query.getShape()[1], key.getShape()[1]} {}

  /// `[rows, n * D]` as `[heads, rows, D]`, repeating each of the `n`.
  Tensor toHeads(Tensor x) const {
    Dim rows = x.getShape()[0];
    int64_t n = getWidth(x.get()) / spec.headSize;
    return x.f32()
        .reshape({rows, n, spec.headSize})
        .broadcast({rows, n, spec.heads / n, spec.headSize}, {0, 1, 3})
        .reshape({rows, spec.heads, spec.headSize})
        .transpose({1, 0, 2});
  }

  /// The transpose of `toHeads`.
  Tensor fromHeads(Tensor x, int64_t n) const {
    Dim rows = x.getShape()[1];
    Tensor grouped = x.transpose({1, 0, 2}).reshape(
        {rows, n, spec.heads / n, spec.headSize});
    return sum(grouped, {2}).reshape({rows, n * spec.headSize});
  }

  /// Minus infinity where a query does not see a key.
  Tensor scores() const {
    Tensor visible = equal(perRow<SegmentIdsOp>(1), perRow<SegmentIdsOp>(2));
    if (spec.causal)
      visible = visible & (perRow<PositionsOp>(2) <= perRow<PositionsOp>(1));
    if (spec.keyMask)
      visible = visible & Tensor(b, spec.keyMask).broadcast(shape, {2});
    Tensor scaled = matmul(query, key.transpose()) * spec.scale;
    if (spec.bias)
      scaled = scaled + gather({b, spec.bias}, findBiasEntries());
    return select(visible, scaled, -std::numeric_limits<double>::infinity());
  }

  /// The sum of `x` for each example and entry of the bias.
  Tensor sumByBiasEntry(Tensor x, TensorType type) const {
    Tensor entries =
        perRow<SegmentIdsOp>(1) * getLength(spec.bias) + findBiasEntries();
    Tensor zeros = constant(b, type.with(product(type.getShape())), 0);
    return scatterAdd(zeros, entries, x).reshape(type.getShape());
  }

  Tensor dropout(Tensor x) const {
    if (!spec.rowKeys)
      return x;
    Tensor heads =
        randomBits({b, spec.rowKeys}, spec.stream, {shape[1], spec.heads});
    Tensor bits = hash(heads.transpose().spread(shape), perRow<PositionsOp>(2));
    return drop(x, isKept(bits, spec.rate), spec.rate);
  }

  Builder &b;
  AttentionSpec spec;
  Tensor query, key, value;
  Shape shape;

private:
  /// `Op` of the queries' segments (dimension 1) or the keys' (dimension 2).
  template <typename Op>
  Tensor perRow(int64_t dim) const {
    return build<Op>(b, TensorType::get(shape[dim], b.getI32Type()),
                     dim == 1 ? spec.querySegments : spec.keySegments)
        .broadcast(shape, {dim});
  }

  Tensor findBiasEntries() const {
    auto fromEnd = [&](int64_t dim, Value segments) {
      Tensor offsets = build<OffsetsOp>(b, typeOf(segments), segments);
      return iota(b, shape, dim) -
             gather(offsets, perRow<SegmentIdsOp>(dim) + 1);
    };
    Tensor distance = fromEnd(1, spec.querySegments);
    distance = distance - fromEnd(2, spec.keySegments);
    Tensor entry =
        min(max(distance + spec.biasWidth / 2, 0), spec.biasWidth - 1);
    return iota(b, shape, 0) * spec.biasWidth + entry;
  }
};
} // namespace

Tensors AttentionOp::decompose(ArrayRef<Tensor> x) {
  DenseAttention dense(x[0].getBuilder(), getSpec());
  Tensor scores = dense.scores();
  // With no key to see, the log sum is 0.
  Tensor top = rowMax(scores);
  top = select(top < std::numeric_limits<float>::lowest(), 0, top);
  Tensor total = rowSum(exp(scores - top.spread(dense.shape)));
  Tensor logSum = top + log(max(total, 1));
  Tensor weights = dense.dropout(exp(scores - logSum.spread(dense.shape)));
  return {dense.fromHeads(matmul(weights, dense.value), getHeads()), logSum};
}

Tensors AttentionGradOp::decompose(ArrayRef<Tensor> x) {
  Builder &b = x[0].getBuilder();
  DenseAttention dense(b, getSpec());
  Tensor dy = dense.toHeads({b, getOutputGrad()});
  Tensor expected = rowSum(dy * dense.toHeads({b, getOutput()}));
  Tensor p = exp(dense.scores() - Tensor(b, getLogSum()).spread(dense.shape));
  Tensor dp = dense.dropout(matmul(dy, dense.value.transpose()));
  Tensor dScores = p * (dp - expected.spread(dense.shape));
  Tensor ds = dScores * dense.spec.scale;
  int64_t groups = dense.spec.groups;
  Tensors gradients{
      dense.fromHeads(matmul(ds, dense.key), getHeads()),
      dense.fromHeads(matmul(ds.transpose(), dense.query), groups),
      dense.fromHeads(matmul(dense.dropout(p).transpose(), dy), groups)};
  if (getBiasGrad())
    gradients.push_back(dense.sumByBiasEntry(dScores, typeOf(getBiasGrad())));
  return gradients;
}

} // namespace cogway::train
