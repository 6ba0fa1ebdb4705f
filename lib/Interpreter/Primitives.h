// The meaning of each primitive that has no region.

#ifndef COGWAY_LIB_INTERPRETER_PRIMITIVES_H
#define COGWAY_LIB_INTERPRETER_PRIMITIVES_H

#include "cogway/Interpreter/Interpreter.h"

namespace cogway::interpreter {

using Operands = llvm::ArrayRef<const Array *>;

/// Fills in `result`, which starts as zeros of the right shape. Fails if `op`
/// is not such a primitive.
mlir::LogicalResult evaluatePrimitive(mlir::Operation *op, Operands x,
                                      const Sizes &sizes, Array &result);

/// The same for the ops of `Sparse.td`.
mlir::LogicalResult evaluateSparse(mlir::Operation *op, Operands x,
                                   Array &result);

/// The number of elements in each item along the first dimension.
int64_t getRowSize(const Array &array);

} // namespace cogway::interpreter

#endif // COGWAY_LIB_INTERPRETER_PRIMITIVES_H
