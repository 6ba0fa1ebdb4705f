// The physical memory that this process holds.

#ifndef COGWAY_RUNTIME_MEMORY_RESIDENT_H
#define COGWAY_RUNTIME_MEMORY_RESIDENT_H

#include <cstdint>

namespace cogway::runtime {

/// Now, and at most since the process last called `exec`. Both are 0 on a
/// system without `/proc`.
int64_t getResidentBytes();
int64_t getPeakResidentBytes();

/// From now on, freeing a large block returns it to the system. Call it before
/// starting any thread.
void keepHeapSmall();
/// Keeps up to so many freed bytes, for a process whose buffers come and go too
/// fast to be faulted in each time.
void keepFreeMemory(int64_t bytes);

/// Returns the free parts of the heap to the system.
void releaseFreeMemory();

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_MEMORY_RESIDENT_H
