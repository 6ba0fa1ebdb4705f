// Runs programs on an NVIDIA GPU.

#ifndef COGWAY_RUNTIME_CUDA_CUDADEVICE_H
#define COGWAY_RUNTIME_CUDA_CUDADEVICE_H

#include "runtime/Executor/Executor.h"
#include "runtime/Program/Program.h"

namespace cogway::runtime {

/// An executor whose arena is in a GPU's memory. Fails, with advice, if this
/// machine cannot run the program.
Executor makeCudaExecutor(const Program &program, Group &group);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_CUDA_CUDADEVICE_H
