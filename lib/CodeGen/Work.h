// What a kernel does, for the runtime's profile.

#ifndef COGWAY_LIB_CODEGEN_WORK_H
#define COGWAY_LIB_CODEGEN_WORK_H

#include "dialects/Exec/Ops.h"

namespace cogway::codegen {

/// An `exec.code` with no body yet, which describes `kernel`.
exec::CodeOp createCode(mlir::ImplicitLocOpBuilder &b, exec::KernelOp kernel);

} // namespace cogway::codegen

#endif // COGWAY_LIB_CODEGEN_WORK_H
