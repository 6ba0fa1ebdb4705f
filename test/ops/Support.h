// MLIR and the interpreter, for tests. A failure prints its diagnostic and
// throws, which fails the test.

#ifndef COGWAY_TEST_OPS_SUPPORT_H
#define COGWAY_TEST_OPS_SUPPORT_H

#include "cogway/Interpreter/Interpreter.h"

#include "mlir/IR/BuiltinOps.h"

namespace cogway::test {

using interpreter::Array;
using interpreter::Rounding;
using interpreter::Sizes;
using Arrays = std::vector<Array>;
using Module = mlir::OwningOpRef<mlir::ModuleOp>;

mlir::MLIRContext &getContext();

Module parse(llvm::StringRef text, llvm::StringRef path = "");
/// A new module that holds a copy of each function.
Module copyToModule(llvm::ArrayRef<mlir::func::FuncOp> functions);
mlir::func::FuncOp getOnlyFunction(const Module &module);

/// Takes a pipeline as `cogway-opt` does, and verifies after each pass.
void runPasses(const Module &module, const llvm::Twine &pipeline);
void runFunctionPasses(const Module &module, const llvm::Twine &pipeline);

/// Decomposes a copy of the module's only function, and interprets it.
Arrays interpret(const Module &module, llvm::ArrayRef<Array> arguments,
                 const Sizes &sizes = {}, Rounding rounding = Rounding::Halves);

} // namespace cogway::test

#endif // COGWAY_TEST_OPS_SUPPORT_H
