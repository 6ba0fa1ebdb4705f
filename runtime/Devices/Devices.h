// Chooses the device that a program was compiled for.

#ifndef COGWAY_RUNTIME_DEVICES_DEVICES_H
#define COGWAY_RUNTIME_DEVICES_DEVICES_H

#include "runtime/Executor/Executor.h"
#include "runtime/Program/Program.h"

namespace cogway::runtime {

/// Fails if this machine cannot run the program. `threads` is for a CPU, where
/// 0 means every usable core.
Executor makeExecutor(const Program &program, int threads = 0,
                      Group &group = getLoneGroup());

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_DEVICES_DEVICES_H
