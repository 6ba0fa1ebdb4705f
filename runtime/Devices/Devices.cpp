#include "runtime/Devices/Devices.h"

#include "runtime/CPU/CpuDevice.h"
#include "runtime/CUDA/CudaDevice.h"

namespace cogway::runtime {

Executor makeExecutor(const Program &program, int threads, Group &group) {
  return isForGpu(*program->executable())
             ? makeCudaExecutor(program, group)
             : makeCpuExecutor(program, threads, group);
}

} // namespace cogway::runtime
