// The options of LoRA.

#ifndef COGWAY_LIB_DRIVER_ADAPTERS_H
#define COGWAY_LIB_DRIVER_ADAPTERS_H

#include "lib/Driver/Workspace.h"
#include "runtime/Schema/Program_generated.h"

namespace cogway::driver {

/// Applies `--lora-rank` to an imported model, and returns what the runtime
/// needs to know of it.
std::optional<schema::AdaptersT> addAdapters(Workspace &workspace,
                                             mlir::ModuleOp module,
                                             const CompileOptions &options);

} // namespace cogway::driver

#endif // COGWAY_LIB_DRIVER_ADAPTERS_H
