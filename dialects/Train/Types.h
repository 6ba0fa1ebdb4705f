// The train dialect with its types and attributes.

#ifndef COGWAY_DIALECTS_TRAIN_TYPES_H
#define COGWAY_DIALECTS_TRAIN_TYPES_H

#include "dialects/Train/Dim.h"

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/Value.h"

namespace cogway::train {
inline llvm::hash_code hash_value(const Shape &shape) {
  return llvm::hash_combine_range(shape.begin(), shape.end());
}
} // namespace cogway::train

#include "Train/Dialect.h.inc"
#define GET_ATTRDEF_CLASSES
#include "Train/Attributes.h.inc"
#define GET_TYPEDEF_CLASSES
#include "Train/Types.h.inc"

namespace cogway::train {

/// How a tensor or segments value is laid out. Segments are their offsets.
TensorType getStorageType(mlir::Type type);
inline TensorType typeOf(mlir::Value value) {
  return getStorageType(value.getType());
}

/// Rewrites every size in the types and attributes under `root`. Fails, after a
/// diagnostic, if that would make a type invalid.
mlir::LogicalResult replaceDims(mlir::Operation *root,
                                llvm::function_ref<Dim(const Dim &)> replace);

/// The symbols under `root`, in order of name.
std::vector<Symbol> collectSymbols(mlir::Operation *root);

/// Whether `element` is one of the two 16-bit float types.
inline bool isHalf(mlir::Type element) {
  return element.isBF16() || element.isF16();
}

} // namespace cogway::train

#endif // COGWAY_DIALECTS_TRAIN_TYPES_H
