// A value with operators that emit `train` ops, so that gradient rules,
// decompositions, optimizers and models read as formulas.

#ifndef COGWAY_DIALECTS_TRAIN_TENSOR_H
#define COGWAY_DIALECTS_TRAIN_TENSOR_H

#include "dialects/Train/Formula.h"
#include "dialects/Train/Types.h"

#include "mlir/IR/Builders.h"

namespace cogway::train {

using Axes = llvm::SmallVector<int64_t>;

/// New ops go to the builder's insertion point. Pointwise operators broadcast
/// an operand of lower rank along leading dimensions, and mix float types in
/// `f32`. A segments value may be wrapped too, to pass it along.
class Tensor {
public:
  Tensor() = default;
  Tensor(Builder &builder, mlir::Value value)
      : builder(&builder), value(value) {}

  explicit operator bool() const { return static_cast<bool>(value); }
  mlir::Value get() const { return value; }
  Builder &getBuilder() const { return *builder; }
  TensorType getType() const { return typeOf(value); }
  llvm::ArrayRef<Dim> getShape() const { return getType().getShape(); }
  int64_t getRank() const { return getType().getRank(); }
  mlir::Type getElement() const { return getType().getElement(); }

  Tensor like(double number) const;
  Tensor cast(mlir::Type element) const;
  Tensor f32() const;
  /// Dimension `i` becomes dimension `dims[i]` of `shape`.
  Tensor broadcast(llvm::ArrayRef<Dim> shape, const Axes &dims) const;
  /// Broadcasts along the trailing dimensions of `shape`.
  Tensor spread(llvm::ArrayRef<Dim> shape) const;
  Tensor transpose(const Axes &dims) const;
  /// Swaps the last two dimensions.
  Tensor transpose() const;
  Tensor reshape(llvm::ArrayRef<Dim> shape) const;
  Tensor slice(int64_t dim, const Dim &start, const Dim &size) const;

private:
  Builder *builder = nullptr;
  mlir::Value value;
};

using Tensors = llvm::SmallVector<Tensor>;

Tensors wrap(Builder &b, mlir::ValueRange values);
llvm::SmallVector<mlir::Value> unwrap(llvm::ArrayRef<Tensor> tensors);
/// The dimensions from `begin` up to `end`.
Axes axes(int64_t begin, int64_t end);

/// Builds a one-result `Op` from its ODS arguments, with tensors as operands.
template <typename Op, typename... Arguments>
Tensor build(Builder &b, mlir::Type result, const Arguments &...arguments) {
  auto lower = []<typename T>(const T &argument) -> decltype(auto) {
    if constexpr (std::is_same_v<T, Tensor>)
      return argument.get();
    else
      return argument;
  };
  (void)lower;
  return {b, Op::create(b, result, lower(arguments)...)->getResult(0)};
}

Tensor constant(Builder &b, TensorType type, double number);
Tensor iota(Builder &b, llvm::ArrayRef<Dim> shape, int64_t dim);
/// An `i32` scalar.
Tensor size(Builder &b, const Dim &dim);

Tensor operator-(Tensor x);
Tensor operator+(Tensor lhs, Tensor rhs);
Tensor operator-(Tensor lhs, Tensor rhs);
Tensor operator*(Tensor lhs, Tensor rhs);
Tensor operator/(Tensor lhs, Tensor rhs);
Tensor operator&(Tensor lhs, Tensor rhs);
Tensor compare(Tensor lhs, llvm::StringRef relation, Tensor rhs);
Tensor select(Tensor condition, Tensor lhs, Tensor rhs);
Tensor max(Tensor lhs, Tensor rhs);
Tensor min(Tensor lhs, Tensor rhs);
Tensor hash(Tensor key, Tensor counter);
Tensor exp(Tensor x);
Tensor log(Tensor x);
Tensor sqrt(Tensor x);
Tensor sin(Tensor x);
Tensor cos(Tensor x);
Tensor erf(Tensor x);
Tensor sigmoid(Tensor x);
Tensor stopGradient(Tensor x);

/// With the coefficients from the highest power down.
Tensor polynomial(Tensor x, llvm::ArrayRef<double> coefficients);

/// Reductions are in `f32`.
Tensor reduce(Tensor x, llvm::StringRef kind, const Axes &dims);
Tensor sum(Tensor x, const Axes &dims);
Tensor sumAll(Tensor x);
/// Over the last dimension.
Tensor rowSum(Tensor x);
Tensor rowMean(Tensor x);
Tensor rowMax(Tensor x);
/// In `f32`. If one operand has 16 bits, the other is rounded to match.
Tensor matmul(Tensor lhs, Tensor rhs);
Tensor concat(llvm::ArrayRef<Tensor> pieces, int64_t dim);
Tensor gather(Tensor table, Tensor indices,
              std::optional<int64_t> frozenRow = {});
Tensor scatter(Tensor table, Tensor indices, Tensor updates);
Tensor scatterAdd(Tensor table, Tensor indices, Tensor updates);

/// The collectives. `rows` is that of the result.
Tensor allReduce(Tensor x);
Tensor reduceScatter(Tensor x, const Dim &rows);
Tensor allGather(Tensor x, const Dim &rows);

/// For each element of `shape`, random bits that depend only on its key (`keys`
/// covers the leading dimensions), the stream and its other indices. If given,
/// `rows` stands for the first of those.
Tensor randomBits(Tensor keys, int64_t stream, llvm::ArrayRef<Dim> shape,
                  Tensor rows = {});

} // namespace cogway::train

#endif // COGWAY_DIALECTS_TRAIN_TENSOR_H
