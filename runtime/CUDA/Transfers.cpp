#include "runtime/CUDA/Transfers.h"

#include "runtime/ABI/Kernel.h"

#include <algorithm>

namespace cogway::runtime::cuda {

Transfers::Transfers(const Gpu &gpu, Stream *stream, int64_t capacity,
                     std::function<void()> synchronize)
    : driver(gpu.driver), stream(stream), capacity(capacity),
      synchronize(std::move(synchronize)),
      pinned(makeOwned(driver.memHostAlloc, driver.memFreeHost, capacity, 0)),
      staging(gpu.allocate(capacity)), uploads(gpu.makeStream()),
      uploaded(gpu.makeEvent(kEventDisableTiming)) {}

Transfers::~Transfers() { driver.streamSynchronize.unchecked(uploads.get()); }

Transfers::Piece Transfers::reserve(std::byte *destination, int64_t bytes) {
  if (used >= capacity)
    wait();
  Piece piece{used, std::min(bytes, capacity - used), destination};
  used += abi::getPlannedBytes(piece.bytes);
  return piece;
}

void Transfers::write(DevicePointer destination,
                      std::span<const std::byte> source) {
  for (int64_t done = 0; done < std::ssize(source);) {
    Piece piece = reserve(destination + done, std::ssize(source) - done);
    std::ranges::copy(source.subspan(done, piece.bytes), getPinned(piece));
    writes.push_back(piece);
    done += piece.bytes;
  }
}

void Transfers::flush() {
  if (writes.empty())
    return;
  const Piece &first = writes.front();
  int64_t end = writes.back().offset + writes.back().bytes;
  driver.memcpyHtoDAsync(staging.get() + first.offset, getPinned(first),
                         end - first.offset, uploads.get());
  // A wait is for the record before it, so one event serves every flush.
  driver.eventRecord(uploaded.get(), uploads.get());
  driver.streamWaitEvent(stream, uploaded.get(), 0);
  for (const Piece &piece : writes)
    driver.memcpyDtoDAsync(piece.destination, staging.get() + piece.offset,
                           piece.bytes, stream);
  writes.clear();
}

void Transfers::read(std::span<std::byte> destination, DevicePointer source) {
  flush();
  for (int64_t done = 0; done < std::ssize(destination);) {
    Piece piece =
        reserve(destination.data() + done, std::ssize(destination) - done);
    driver.memcpyDtoHAsync(getPinned(piece), source + done, piece.bytes,
                           stream);
    reads.push_back(piece);
    done += piece.bytes;
  }
}

void Transfers::wait() {
  flush();
  // The stream waits for every upload, so this covers them too.
  synchronize();
  for (const Piece &piece : reads)
    std::copy_n(getPinned(piece), piece.bytes, piece.destination);
  reads.clear();
  used = 0;
}

} // namespace cogway::runtime::cuda
