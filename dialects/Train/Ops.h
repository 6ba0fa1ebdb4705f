// The ops of the train dialect, with their traits and interfaces.

#ifndef COGWAY_DIALECTS_TRAIN_OPS_H
#define COGWAY_DIALECTS_TRAIN_OPS_H

#include "dialects/Train/DimensionRule.h"
#include "dialects/Train/Lanes.h"
#include "dialects/Train/Tensor.h"
#include "runtime/ABI/Indices.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace cogway::train {

/// Under mixed precision, takes its matrices in 16 bits and gives 16 bits.
template <typename Op>
struct LowPrecision : mlir::OpTrait::TraitBase<Op, LowPrecision> {};

/// Under mixed precision, stays in `f32`.
template <typename Op>
struct FullPrecision : mlir::OpTrait::TraitBase<Op, FullPrecision> {};

/// Costs only index arithmetic, so each kernel that reads it repeats it.
template <typename Op>
struct View : mlir::OpTrait::TraitBase<Op, View> {};

/// A layer's nonlinearity, which `--recompute gelu` rebuilds.
template <typename Op>
struct Activation : mlir::OpTrait::TraitBase<Op, Activation> {};

/// All ranks run it together, so it is in no kernel.
template <typename Op>
struct Collective : mlir::OpTrait::TraitBase<Op, Collective> {};

/// `op` may be null.
inline bool isCollective(mlir::Operation *op) {
  return op && op->hasTrait<Collective>();
}

mlir::LogicalResult verifySameElements(mlir::Operation *op,
                                       mlir::TypeRange types);

/// All operands and results have one element type.
template <typename Op>
struct SameElements : mlir::OpTrait::TraitBase<Op, SameElements> {
  static mlir::LogicalResult verifyTrait(mlir::Operation *op) {
    llvm::SmallVector<mlir::Type> types(op->getOperandTypes());
    llvm::append_range(types, op->getResultTypes());
    return verifySameElements(op, types);
  }
};

/// What attention and its gradient have in common.
struct AttentionSpec {
  mlir::Value query, key, value, querySegments, keySegments;
  /// Null without dropout.
  mlir::Value rowKeys;
  int64_t heads, groups, headSize;
  bool causal;
  double scale, rate;
  int64_t stream;
  /// Null without one. Each head has so many entries, an odd number.
  mlir::Value bias;
  int64_t biasWidth;
  /// Null if no key is hidden.
  mlir::Value keyMask;
};

/// The first of an attention's `extras` that holds integers of so many bits, or
/// for 0, floats.
mlir::Value findExtra(mlir::ValueRange extras, unsigned bits);

Axes toIntegers(mlir::ArrayAttr array);

} // namespace cogway::train

#include "Train/Interfaces.h.inc"
#define GET_OP_CLASSES
#include "Train/Ops.h.inc"

namespace cogway::train {

/// Builds the decomposition of `op` at the builder's insertion point, with
/// results of the op's own types.
Tensors decompose(Builder &b, CompositeOp op);

/// Whether `value` is a constant that holds `number`.
bool isConstant(mlir::Value value, double number);

/// Whether `value` comes from the function's arguments, or from nothing, by
/// casts, views and joins alone. A master weight in 16 bits does.
bool isViewOfArgument(mlir::Value value);

/// Checks that `dims` ascend and are dimensions of `type`.
mlir::LogicalResult verifyAxes(mlir::Operation *op,
                               llvm::ArrayRef<int64_t> dims, TensorType type);
/// Checks that `pieces` add up to `whole` along `dim`.
mlir::LogicalResult verifyPieces(mlir::Operation *op, mlir::TypeRange pieces,
                                 TensorType whole, int64_t dim);
mlir::LogicalResult verifyRankAtLeast(mlir::Operation *op, llvm::StringRef name,
                                      TensorType type, int64_t rank);
mlir::LogicalResult verifyShape(mlir::Operation *op, llvm::StringRef name,
                                TensorType type, llvm::ArrayRef<Dim> shape);
mlir::LogicalResult verifyDropoutRate(mlir::Operation *op, double rate);

} // namespace cogway::train

#endif // COGWAY_DIALECTS_TRAIN_OPS_H
