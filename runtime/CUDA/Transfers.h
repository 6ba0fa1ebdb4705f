// Copies between the host and the GPU, without making either wait.
//
// Writes gather in pinned memory. They cross the bus together, on a stream of
// their own and into a staging buffer, while earlier calls still run. Only the
// last hop is ordered after those calls, whose temporaries may be where the
// inputs go. Each byte of staging is used once between two waits.

#ifndef COGWAY_RUNTIME_CUDA_TRANSFERS_H
#define COGWAY_RUNTIME_CUDA_TRANSFERS_H

#include "runtime/CUDA/Gpu.h"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace cogway::runtime::cuda {

/// Copies take effect in order with each other and with the work on `stream`.
/// When the staging is full, they wait.
class Transfers {
public:
  /// Takes `capacity` bytes on the host, and as many on the GPU. `synchronize`
  /// waits for `stream`.
  Transfers(const Gpu &gpu, Stream *stream, int64_t capacity,
            std::function<void()> synchronize);
  ~Transfers();

  /// `source` is free at once.
  void write(DevicePointer destination, std::span<const std::byte> source);
  /// Work that follows on the stream sees the writes so far.
  void flush();

  /// `destination` must last until `wait` has filled it.
  void read(std::span<std::byte> destination, DevicePointer source);
  /// Returns when all copies, and all work on the stream, are done.
  void wait();

private:
  /// A part of the staging, and where it is bound for.
  struct Piece {
    int64_t offset;
    int64_t bytes;
    std::byte *destination;
  };

  /// Has room for at least one of `bytes`.
  Piece reserve(std::byte *destination, int64_t bytes);
  std::byte *getPinned(const Piece &piece) const {
    return static_cast<std::byte *>(pinned.get()) + piece.offset;
  }

  const Driver &driver;
  Stream *stream;
  const int64_t capacity;
  std::function<void()> synchronize;
  Owned<void> pinned;
  Owned<std::byte> staging;
  Owned<Stream> uploads;
  Owned<Event> uploaded;

  int64_t used = 0;
  /// Those not yet flushed, which lie side by side.
  std::vector<Piece> writes;
  /// Those not yet awaited.
  std::vector<Piece> reads;
};

} // namespace cogway::runtime::cuda

#endif // COGWAY_RUNTIME_CUDA_TRANSFERS_H
