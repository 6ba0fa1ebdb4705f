// Takes a server's part of the step through the phases that remain.

#ifndef COGWAY_LIB_DRIVER_SERVERS_H
#define COGWAY_LIB_DRIVER_SERVERS_H

#include "lib/Driver/Settings.h"
#include "lib/Driver/Workspace.h"

namespace cogway::driver {

/// The trainers' machine, or if that is a GPU, this one's CPU.
Machine findServerMachine(const CompileOptions &options,
                          const Settings &settings);

/// Plans `server`, and returns the memory that its process needs.
int64_t planServer(Workspace &workspace, mlir::ModuleOp server,
                   const CompileOptions &options, const Settings &settings);

/// Plans and compiles it, to a bare program.
std::vector<uint8_t> compileServer(Workspace &workspace, mlir::ModuleOp server,
                                   const CompileOptions &options,
                                   const Settings &settings);

} // namespace cogway::driver

#endif // COGWAY_LIB_DRIVER_SERVERS_H
