// What a model must look like for the runtime to train it.

#ifndef COGWAY_LIB_DRIVER_CONTRACT_H
#define COGWAY_LIB_DRIVER_CONTRACT_H

#include "dialects/Train/Signature.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace cogway::driver {

/// `type` as it is written inside an op, with no bounds: `i32[B, S]`.
std::string spell(mlir::Type type);

/// The task that the model's labels imply. Without any, it is `causal-lm`.
/// Labels for each token mean `classify-tokens` if there is a result `logits`.
llvm::StringRef inferTask(const train::Signature &model);

/// Checks what the import pipeline relies on: there is a `@model`, its ports
/// are those that the runtime supplies and reads, and functions hold only
/// `train` ops and calls.
mlir::LogicalResult verifySource(mlir::ModuleOp module);

/// Checks an imported model: no call is left, and every size is one that the
/// runtime sets.
mlir::LogicalResult verifyImported(mlir::func::FuncOp model);

/// A hash of all of `model` that a checkpoint depends on, which is all but the
/// choice of a value as `logits`.
std::string hashTraining(mlir::func::FuncOp model);

} // namespace cogway::driver

#endif // COGWAY_LIB_DRIVER_CONTRACT_H
