// The one signature of every generated kernel.

#ifndef COGWAY_RUNTIME_ABI_KERNEL_H
#define COGWAY_RUNTIME_ABI_KERNEL_H

#include <cstdint>

namespace cogway::abi {

/// The arena, every buffer in it and each worker's scratch start on a multiple
/// of this many bytes.
inline constexpr int64_t kAlignment = 64;

/// A workgroup id that runs nothing, to ask a kernel for its workgroup count.
inline constexpr int64_t kCountWorkgroups = -1;

/// Runs one workgroup and returns how many there are. Workgroups are
/// independent: any worker may run any of them, in any order.
///
/// `dimensions` holds the value of each of the program's dimensions. `workers`
/// guides how the work is cut and never changes a result. `scratch` is private
/// to the calling worker and need not be initialised. Kernels expect denormal
/// numbers to be flushed to zero.
using Kernel = int64_t (*)(void *const *buffers, const int64_t *dimensions,
                           const int32_t *scalars, void *scratch,
                           int64_t workers, int64_t workgroup);

} // namespace cogway::abi

#endif // COGWAY_RUNTIME_ABI_KERNEL_H
