// From the exec dialect to the runtime's program.

#ifndef COGWAY_TARGET_SERIALIZE_H
#define COGWAY_TARGET_SERIALIZE_H

#include "cogway/Target/Machine.h"
#include "runtime/Schema/Program_generated.h"

#include "mlir/IR/BuiltinOps.h"

namespace cogway {

/// Compiles and links the kernels of a module that has been through
/// `cogway-codegen`. The program has no recipe, and lists only the dimensions
/// that the module uses, in an order that kernels rely on: append any others.
/// Returns null after a diagnostic.
std::unique_ptr<schema::ProgramT> translateToProgram(mlir::ModuleOp module,
                                                     const Machine &machine);

std::vector<uint8_t> serialize(const schema::ProgramT &program);

} // namespace cogway

#endif // COGWAY_TARGET_SERIALIZE_H
