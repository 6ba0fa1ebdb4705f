// The GPU that a program runs on.

#ifndef COGWAY_RUNTIME_CUDA_GPU_H
#define COGWAY_RUNTIME_CUDA_GPU_H

#include "runtime/CUDA/Driver.h"
#include "runtime/Schema/Program_generated.h"

#include <cstdint>
#include <string>

namespace cogway::runtime::cuda {

/// Holds the GPU's primary context, which is the one that cuBLASLt works in.
/// Every other handle must be destroyed first.
class Gpu {
public:
  /// A machine's ranks take the GPUs that the driver shows, in turn. Fails,
  /// with advice, unless this one's can run `executable`.
  explicit Gpu(const schema::Executable &executable, int localRank = 0);
  ~Gpu();

  const Driver driver;

  /// A thread must call this before it uses the driver.
  void makeCurrent() const { driver.ctxSetCurrent(context); }
  /// The same for a destructor, which has no use for an error.
  void tryMakeCurrent() const { driver.ctxSetCurrent.unchecked(context); }

  /// Fails, with advice, unless `bytes` of memory are free.
  void checkFree(int64_t bytes) const;
  int64_t getTotalBytes() const;
  /// Aligned to 256 bytes, and not initialised.
  Owned<std::byte> allocate(int64_t bytes) const;

  /// It does not wait for the default stream, as other streams would.
  Owned<Stream> makeStream() const;
  /// One whose blocks get the next free multiprocessors.
  Owned<Stream> makeUrgentStream() const;
  Owned<Event> makeEvent(unsigned flags) const;

private:
  int getAttribute(DeviceAttribute attribute) const;
  void checkSupports(const schema::Executable &executable) const;
  [[noreturn]] void failForMemory(int64_t bytes) const;

  int device = 0;
  std::string name;
  Context *context = nullptr;
};

} // namespace cogway::runtime::cuda

#endif // COGWAY_RUNTIME_CUDA_GPU_H
