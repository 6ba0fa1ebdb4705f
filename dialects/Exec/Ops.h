// The exec dialect with its type and ops.

#ifndef COGWAY_DIALECTS_EXEC_OPS_H
#define COGWAY_DIALECTS_EXEC_OPS_H

#include "dialects/Train/Types.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"

namespace cogway::exec {
/// A range that a collective moves, as in the program's schema.
struct Transfer {
  mlir::Type element;
  int64_t source, destination;
  train::Dim part, whole;
};
} // namespace cogway::exec

#include "Exec/Dialect.h.inc"
#define GET_TYPEDEF_CLASSES
#include "Exec/Types.h.inc"
#define GET_OP_CLASSES
#include "Exec/Ops.h.inc"

namespace cogway::exec {

/// The module's op of a kind that it has at most once, or null.
template <typename Op>
Op findOnly(mlir::ModuleOp module) {
  auto ops = module.getOps<Op>();
  return ops.empty() ? Op() : *ops.begin();
}

/// The slice that `buffer` is, or is a chunk of.
SliceOp getSlice(mlir::Value buffer);

/// The first and last command during which a slice must keep its contents.
struct Lifetime {
  SliceOp slice;
  int64_t first, last;
};

/// The lifetime of each slice that `entry` uses.
std::vector<Lifetime> computeLifetimes(EntryOp entry);

} // namespace cogway::exec

#endif // COGWAY_DIALECTS_EXEC_OPS_H
