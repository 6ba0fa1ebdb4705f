// Takes the place of `Devices.cpp` in the cross-compiled runner. That is linked
// statically, so it could not load a driver.

#include "runtime/CPU/CpuDevice.h"
#include "runtime/Devices/Devices.h"

namespace cogway::runtime {

Executor makeExecutor(const Program &program, int threads, Group &group) {
  return makeCpuExecutor(program, threads, group);
}

} // namespace cogway::runtime
