// What several passes share.

#ifndef COGWAY_LIB_TRANSFORMS_SUPPORT_H
#define COGWAY_LIB_TRANSFORMS_SUPPORT_H

#include "cogway/Transforms/Passes.h"
#include "dialects/Train/Ops.h"
#include "dialects/Train/Signature.h"
#include "runtime/ABI/Names.h"

#include "llvm/ADT/SetVector.h"

namespace cogway {

/// Erases the ops of `block` whose results nothing uses, each after `notify`.
void eraseDeadOps(mlir::Block &block,
                  llvm::function_ref<void(mlir::Operation *)> notify = nullptr);

/// Puts each op after those that it reads, and otherwise keeps their order.
void sortInOrder(mlir::Block &block);

/// The values of its own block that `op` or its regions read.
llvm::SmallSetVector<mlir::Value, 4> getReads(mlir::Operation *op);

/// The operands whose leading dimension runs along the rows of the result, if
/// each row of the result needs no other part of them.
std::optional<llvm::SmallVector<unsigned>> findRowOperands(mlir::Operation *op);

/// What matrix work runs in. Anything but `bf16` and `fp16` means `f32`.
mlir::Type getMatrixElement(mlir::OpBuilder &b, llvm::StringRef precision);

/// Whether each kernel that reads `op` repeats it, so that it needs no memory.
bool isView(mlir::Operation *op);

/// The matrix work of `block` at the bounds.
int64_t countFlops(mlir::Block &block);

/// The function with that name and a one-block body, or null after a diagnostic
/// that says which pass makes it.
mlir::func::FuncOp findFunction(mlir::ModuleOp module, llvm::StringRef name,
                                llvm::StringRef madeBy);

/// Calls `visit` on each block of `function` that kernels are scheduled in: the
/// bodies of its loops, then its own.
void forEachCommandBlock(mlir::func::FuncOp function,
                         llvm::function_ref<void(mlir::Block &)> visit);

/// For a function's body or a loop's, each argument that is state or is
/// carried, with the value that replaces it. The argument is null if an update
/// names none.
llvm::SmallVector<std::pair<mlir::Value, mlir::Value>>
getUpdates(mlir::Block &block);

/// Whether `function` is one of the entry points that end an optimizer step.
bool updatesWeights(mlir::func::FuncOp function);

/// Removes and returns the gradients of a function. It is an error for an entry
/// point that updates the weights to have none.
mlir::FailureOr<std::vector<train::Port>>
takeGradients(train::Signature &signature);

} // namespace cogway

#endif // COGWAY_LIB_TRANSFORMS_SUPPORT_H
