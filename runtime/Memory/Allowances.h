// What a run may hold beside its arena. The compiler plans with these figures,
// and the runtime keeps within them.

#ifndef COGWAY_RUNTIME_MEMORY_ALLOWANCES_H
#define COGWAY_RUNTIME_MEMORY_ALLOWANCES_H

#include <algorithm>
#include <cstdint>

namespace cogway::runtime {

inline constexpr int64_t kKiB = 1 << 10, kMiB = 1 << 20;

/// The trainer's code, the C library, the kernels and the main thread's heap.
inline constexpr int64_t kRuntimeBytes = 10 * kMiB;

/// What comes and goes during a run, however large the files are: the mapped
/// window of a file, the pieces of a checkpoint, the part of an epoch's order
/// that is in use, and the buffers of TFRecord readers.
inline constexpr int64_t kStreamingBytes = 10 * kMiB;

/// What a worker touches of its stack, and the rest of its scratch's last page.
inline constexpr int64_t kWorkerStackBytes = 64 * kKiB;

/// The most of a GPU's memory that copies from the host pass through. It holds
/// the inputs of a step of half a million tokens.
inline constexpr int64_t kMostStagingBytes = 16 * kMiB;

/// The copies that MPI sends from, and with them its own code and buffers.
inline constexpr int64_t kMpiStagingBytes = 8 * kMiB;
inline constexpr int64_t kMpiBytes = kMpiStagingBytes + 32 * kMiB;
/// NCCL's code and the buffers of its channels, on the GPU.
inline constexpr int64_t kNcclBytes = 1024 * kMiB;

/// The gradients that wait to leave for the servers, and with them gRPC's code
/// and buffers.
inline constexpr int64_t kOutboxBytes = 8 * kMiB;
inline constexpr int64_t kGrpcBytes = kOutboxBytes + 56 * kMiB;

/// An id of a table: itself, its slot, and its place in a half-empty hash
/// table.
inline constexpr int64_t kBytesPerLookup = 48;
/// A value of a custom field, in three batches whose memory grows by doubling.
inline constexpr int64_t kBytesPerFieldValue = 24;

/// The host's copies of the largest batch: this step's, the next one's and
/// evaluation's. `tokens` is for each of its `sides`, and `predictions` is the
/// most in one example.
constexpr int64_t getBatchBytes(int64_t examples, int64_t tokens, int64_t sides,
                                int64_t predictions) {
  // A `Batch` has four words for each token and prediction, and five for each
  // example. The sampler has its own few.
  __int128 rows =
      __int128{tokens} * sides + std::min(examples * predictions, tokens);
  __int128 bytes = rows * 3 * 16 + __int128{examples} * 128;
  return bytes > INT64_MAX / 4 ? INT64_MAX / 4 : static_cast<int64_t>(bytes);
}

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_MEMORY_ALLOWANCES_H
