// The loop nests that all targets share. Each emits a whole function body, and
// leaves the arithmetic of pointwise ops and views to the element emitter.

#ifndef COGWAY_LIB_CODEGEN_SKELETONS_H
#define COGWAY_LIB_CODEGEN_SKELETONS_H

#include "lib/CodeGen/Kernel.h"

namespace cogway::codegen {

/// Maps and reductions: any kernel with no skeleton op.
void emitRows(Kernel &kernel);
/// `op` is a `train.scatter` or a `train.scatter_add`.
void emitScatter(Kernel &kernel, mlir::Operation *op);

/// `op` is one of the skeleton ops of `Sparse.td`.
void emitSparse(Kernel &kernel, mlir::Operation *op);

/// Whichever of the last two `op` needs.
inline void emitShared(Kernel &kernel, mlir::Operation *op) {
  if (llvm::isa<train::ScatterOp, train::ScatterAddOp>(op))
    emitScatter(kernel, op);
  else
    emitSparse(kernel, op);
}

/// Null if the kernel has no op with a skeleton of its own.
inline mlir::Operation *findSkeletonOp(mlir::Block &body) {
  auto ops = body.getOps<train::SkeletonOp>();
  return ops.empty() ? nullptr : (*ops.begin()).getOperation();
}

// These emit a kernel at the builder's insertion point, and return the bytes of
// scratch memory that it needs.

int64_t emitForCPU(Builder &b, const Source &source);
mlir::FailureOr<int64_t> emitForCUDA(Builder &b, const Source &source);

} // namespace cogway::codegen

#endif // COGWAY_LIB_CODEGEN_SKELETONS_H
