// What this machine, and the container that the process is in, can offer.

#ifndef COGWAY_RUNTIME_CPU_HOST_H
#define COGWAY_RUNTIME_CPU_HOST_H

#include "runtime/Schema/Program_generated.h"

#include <cstdint>

namespace cogway::runtime {

/// Cores in the affinity mask, or fewer under a cgroup's CPU quota.
int getUsableCores();

/// Bytes of physical memory, or fewer under a cgroup's limit.
int64_t getUsableMemory();

/// Fails, naming what is missing, unless this CPU can run `executable`.
void checkCpuSupports(const schema::Executable &executable);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_CPU_HOST_H
