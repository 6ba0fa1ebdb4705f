// What the executor needs from the hardware that runs a program.

#ifndef COGWAY_RUNTIME_EXECUTOR_DEVICE_H
#define COGWAY_RUNTIME_EXECUTOR_DEVICE_H

#include <cstddef>
#include <cstdint>
#include <span>

namespace cogway::runtime {

/// One run of a kernel. The arrays need to last only until `launch` returns.
struct Launch {
  uint32_t kernel;
  void *const *buffers;
  const int64_t *dimensions;
  const int32_t *scalars;
};

/// Holds one program's arena and kernels. One thread at a time may use it.
class Device {
public:
  virtual ~Device() = default;

  /// The arena, which starts as zeros, in the device's address space.
  virtual std::span<std::byte> getArena() = 0;
  /// How many bytes of memory the device has in all.
  virtual int64_t getCapacity() const = 0;

  /// Copy between the host and the arena.
  virtual void write(int64_t offset, std::span<const std::byte> source) = 0;
  virtual void read(int64_t offset, std::span<std::byte> destination) = 0;

  /// Launches come between `begin` and `finish`, and take effect in order. All
  /// of them are complete when `finish` returns.
  virtual void begin() = 0;
  virtual void launch(const Launch &launch) = 0;
  virtual void finish() = 0;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_EXECUTOR_DEVICE_H
