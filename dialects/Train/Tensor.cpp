#include "dialects/Train/Tensor.h"

#include "dialects/Train/Ops.h"

using namespace mlir;

namespace cogway::train {

Tensors wrap(Builder &b, ValueRange values) {
  Tensors tensors;
  for (Value value : values)
    tensors.emplace_back(b, value);
  return tensors;
}

SmallVector<Value> unwrap(ArrayRef<Tensor> tensors) {
  SmallVector<Value> values;
  for (Tensor tensor : tensors)
    values.push_back(tensor.get());
  return values;
}

Axes axes(int64_t begin, int64_t end) {
  return llvm::to_vector(llvm::seq(begin, end));
}

Tensor constant(Builder &b, TensorType type, double number) {
  Attribute value =
      type.isFloat()
          ? Attribute(b.getF64FloatAttr(number))
          : Attribute(b.getI64IntegerAttr(static_cast<int64_t>(number)));
  return build<ConstantOp>(b, type, value);
}

Tensor iota(Builder &b, ArrayRef<Dim> shape, int64_t dim) {
  return build<IotaOp>(b, TensorType::get(shape, b.getI32Type()), dim);
}

Tensor size(Builder &b, const Dim &dim) {
  return build<SizeOp>(b, TensorType::get({}, b.getI32Type()),
                       DimAttr::get(b.getContext(), dim));
}

Tensor Tensor::like(double number) const {
  return constant(*builder, getType(), number);
}

Tensor Tensor::cast(Type element) const {
  if (element == getElement())
    return *this;
  return {*builder,
          builder->createOrFold<CastOp>(getType().with(element), value)};
}

Tensor Tensor::f32() const { return cast(builder->getF32Type()); }

Tensor Tensor::broadcast(ArrayRef<Dim> shape, const Axes &dims) const {
  if (shape.size() == dims.size())
    return *this;
  return build<BroadcastOp>(*builder, getType().with(shape), *this, dims);
}

Tensor Tensor::spread(ArrayRef<Dim> shape) const {
  return broadcast(shape, axes(0, getRank()));
}

Tensor Tensor::transpose(const Axes &dims) const {
  if (llvm::is_sorted(dims))
    return *this;
  Shape shape;
  for (int64_t dim : dims)
    shape.push_back(getShape()[dim]);
  return build<TransposeOp>(*builder, getType().with(shape), *this, dims);
}

Tensor Tensor::transpose() const {
  Axes dims = axes(0, getRank());
  std::swap(dims.end()[-2], dims.back());
  return transpose(dims);
}

Tensor Tensor::reshape(ArrayRef<Dim> shape) const {
  if (shape == getShape())
    return *this;
  return build<ReshapeOp>(*builder, getType().with(shape), *this);
}

Tensor Tensor::slice(int64_t dim, const Dim &start, const Dim &size) const {
  Shape shape = getShape();
  shape[dim] = size;
  Attribute offset = DimAttr::get(builder->getContext(), start);
  if (std::optional<int64_t> fixed = start.getStatic())
    offset = builder->getI64IntegerAttr(*fixed);
  return build<SliceOp>(*builder, getType().with(shape), *this, dim, offset);
}

static Tensor expand(Tensor x, ArrayRef<Dim> shape) {
  return x.broadcast(shape,
                     axes(std::ssize(shape) - x.getRank(), std::ssize(shape)));
}

/// Gives both operands one type.
static void unify(Tensor &lhs, Tensor &rhs) {
  if (lhs.getElement() != rhs.getElement()) {
    lhs = lhs.f32();
    rhs = rhs.f32();
  }
  ArrayRef<Dim> shape = (lhs.getRank() < rhs.getRank() ? rhs : lhs).getShape();
  lhs = expand(lhs, shape);
  rhs = expand(rhs, shape);
}

template <typename Op>
static Tensor unary(Tensor x) {
  return build<Op>(x.getBuilder(), x.getType(), x);
}

template <typename Op>
static Tensor binary(Tensor lhs, Tensor rhs) {
  unify(lhs, rhs);
  return build<Op>(lhs.getBuilder(), lhs.getType(), lhs, rhs);
}

Tensor operator-(Tensor x) { return unary<NegOp>(x); }
Tensor operator+(Tensor lhs, Tensor rhs) { return binary<AddOp>(lhs, rhs); }
Tensor operator-(Tensor lhs, Tensor rhs) { return binary<SubOp>(lhs, rhs); }
Tensor operator*(Tensor lhs, Tensor rhs) { return binary<MulOp>(lhs, rhs); }
Tensor operator/(Tensor lhs, Tensor rhs) { return binary<DivOp>(lhs, rhs); }
Tensor operator&(Tensor lhs, Tensor rhs) { return binary<AndOp>(lhs, rhs); }
Tensor max(Tensor lhs, Tensor rhs) { return binary<MaxOp>(lhs, rhs); }
Tensor min(Tensor lhs, Tensor rhs) { return binary<MinOp>(lhs, rhs); }
Tensor hash(Tensor key, Tensor counter) { return binary<HashOp>(key, counter); }
Tensor exp(Tensor x) { return unary<ExpOp>(x); }
Tensor log(Tensor x) { return unary<LogOp>(x); }
Tensor sqrt(Tensor x) { return unary<SqrtOp>(x); }
Tensor erf(Tensor x) { return unary<ErfOp>(x); }
Tensor sigmoid(Tensor x) { return unary<SigmoidOp>(x); }
Tensor stopGradient(Tensor x) { return unary<StopGradientOp>(x); }

Tensor compare(Tensor lhs, StringRef relation, Tensor rhs) {
  unify(lhs, rhs);
  Builder &b = lhs.getBuilder();
  return build<CompareOp>(b, lhs.getType().with(b.getI1Type()), lhs, rhs,
                          relation);
}

Tensor select(Tensor condition, Tensor lhs, Tensor rhs) {
  unify(lhs, rhs);
  return build<SelectOp>(lhs.getBuilder(), lhs.getType(),
                         expand(condition, lhs.getShape()), lhs, rhs);
}

Tensor sin(Tensor x) { return build<SinOp>(x.getBuilder(), x.getType(), x); }
Tensor cos(Tensor x) { return build<CosOp>(x.getBuilder(), x.getType(), x); }

Tensor polynomial(Tensor x, ArrayRef<double> coefficients) {
  Tensor sum = x.like(coefficients.front());
  for (double coefficient : coefficients.drop_front())
    sum = sum * x + coefficient;
  return sum;
}

Tensor reduce(Tensor x, StringRef kind, const Axes &dims) {
  x = x.f32();
  if (dims.empty())
    return x;
  Shape kept;
  for (int64_t dim : axes(0, x.getRank()))
    if (!llvm::is_contained(dims, dim))
      kept.push_back(x.getShape()[dim]);
  return build<ReduceOp>(x.getBuilder(), x.getType().with(kept), x, kind, dims);
}

Tensor sum(Tensor x, const Axes &dims) { return reduce(x, "sum", dims); }
Tensor sumAll(Tensor x) { return sum(x, axes(0, x.getRank())); }
Tensor rowSum(Tensor x) { return sum(x, {x.getRank() - 1}); }
Tensor rowMax(Tensor x) { return reduce(x, "max", {x.getRank() - 1}); }

Tensor rowMean(Tensor x) {
  const Dim &count = x.getShape().back();
  if (std::optional<int64_t> fixed = count.getStatic())
    return rowSum(x) * (1.0 / static_cast<double>(*fixed));
  Tensor total = rowSum(x);
  return total / size(x.getBuilder(), count).f32();
}

Tensor matmul(Tensor lhs, Tensor rhs) {
  Builder &b = lhs.getBuilder();
  if (lhs.getElement() != rhs.getElement()) {
    Type half = (isHalf(lhs.getElement()) ? lhs : rhs).getElement();
    lhs = lhs.cast(half);
    rhs = rhs.cast(half);
  }
  Shape shape = lhs.getShape();
  shape.back() = rhs.getShape().back();
  return build<MatmulOp>(b, TensorType::get(shape, b.getF32Type()), lhs, rhs);
}

Tensor concat(ArrayRef<Tensor> pieces, int64_t dim) {
  Tensor first = pieces.front();
  Shape shape = first.getShape();
  for (Tensor piece : pieces.drop_front())
    shape[dim] = shape[dim] + piece.getShape()[dim];
  return build<ConcatOp>(first.getBuilder(), first.getType().with(shape),
                         unwrap(pieces), dim);
}

Tensor gather(Tensor table, Tensor indices, std::optional<int64_t> frozenRow) {
  Builder &b = table.getBuilder();
  Shape shape = indices.getShape();
  llvm::append_range(shape, table.getShape().drop_front());
  return build<GatherOp>(b, table.getType().with(shape), table, indices,
                         frozenRow ? b.getI64IntegerAttr(*frozenRow) : nullptr);
}

Tensor scatter(Tensor table, Tensor indices, Tensor updates) {
  return build<ScatterOp>(table.getBuilder(), table.getType(), table, indices,
                          updates);
}

Tensor scatterAdd(Tensor table, Tensor indices, Tensor updates) {
  return build<ScatterAddOp>(table.getBuilder(), table.getType(), table,
                             indices, updates);
}

Tensor randomBits(Tensor keys, int64_t stream, ArrayRef<Dim> shape,
                  Tensor rows) {
  Builder &b = keys.getBuilder();
  Tensor bits = keys.spread(shape);
  bits = hash(bits,
              build<StreamOp>(b, bits.getType(), b.getI64IntegerAttr(stream)));
  for (int64_t dim : axes(keys.getRank(), std::ssize(shape)))
    bits =
        hash(bits, rows && dim == keys.getRank() ? rows : iota(b, shape, dim));
  return bits;
}

} // namespace cogway::train
