// Runs programs on the host's own cores.

#ifndef COGWAY_RUNTIME_CPU_CPUDEVICE_H
#define COGWAY_RUNTIME_CPU_CPUDEVICE_H

#include "runtime/Executor/Executor.h"
#include "runtime/Program/Program.h"

namespace cogway::runtime {

/// An executor whose arena is ordinary host memory. With `threads` 0 it uses
/// every usable core. Fails if this CPU cannot run the program.
Executor makeCpuExecutor(const Program &program, int threads = 0,
                         Group &group = getLoneGroup());

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_CPU_CPUDEVICE_H
