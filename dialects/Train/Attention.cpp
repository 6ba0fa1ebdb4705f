// The rules of attention. Its decompositions are quadratic in the whole batch:
// they define the op for the interpreter, and kernels use a skeleton instead.

#include "dialects/Train/Ops.h"
#include "dialects/Train/Random.h"

#include <limits>

using namespace mlir;

namespace cogway::train {

static int64_t getWidth(Value matrix) {
  return typeOf(matrix).getShape()[1].getBound();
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
          op.getStream().value_or(0)};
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
      check("row keys", op.getRowKeys(), {queries.getRows()}));
}

LogicalResult AttentionOp::verify() { return verifyAttention(*this); }

LogicalResult AttentionGradOp::verify() {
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

/// The work of one of attention's matrix products.
static int64_t getProductFlops(const AttentionSpec &spec) {
  Dim keys = cast<SegmentsType>(spec.keySegments.getType()).getLongest();
  return (product(typeOf(spec.query).getShape()) * keys * (spec.causal ? 1 : 2))
      .getBound();
}

int64_t AttentionOp::getFlops() { return 2 * getProductFlops(getSpec()); }
int64_t AttentionGradOp::getFlops() { return 5 * getProductFlops(getSpec()); }

bool AttentionOp::takesConcat() { return false; }
bool AttentionGradOp::takesConcat() { return true; }

Tensors AttentionOp::buildGradient(Builder &b, ArrayRef<Tensor> dy) {
  if (!dy[0])
    return {};
  SmallVector<Value> operands(getOperands().take_front(5));
  operands.append({getOutput(), getLogSum(), dy[0].get()});
  if (getRowKeys())
    operands.push_back(getRowKeys());
  auto gradient = AttentionGradOp::create(
      b, TypeRange(getOperands().take_front(3)), operands,
      (*this)->getAttrDictionary().getValue());
  return wrap(b, gradient.getResults());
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
    return select(visible, matmul(query, key.transpose()) * spec.scale,
                  -std::numeric_limits<double>::infinity());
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
  Tensor ds = p * (dp - expected.spread(dense.shape)) * dense.spec.scale;
  int64_t groups = dense.spec.groups;
  return {dense.fromHeads(matmul(ds, dense.key), getHeads()),
          dense.fromHeads(matmul(ds.transpose(), dense.query), groups),
          dense.fromHeads(matmul(dense.dropout(p).transpose(), dy), groups)};
}

} // namespace cogway::train
