// What the executor needs from the hardware that runs a program.

#ifndef COGWAY_RUNTIME_EXECUTOR_DEVICE_H
#define COGWAY_RUNTIME_EXECUTOR_DEVICE_H

#include "runtime/Collectives/Group.h"
#include "runtime/Executor/Profile.h"
#include "runtime/Program/Program.h"

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace cogway::runtime {

/// One run of a kernel. The dimensions need to last only until `launch`
/// returns.
struct Launch {
  const schema::Dispatch *dispatch;
  /// That of the enclosing repeat, or 0.
  int64_t iteration;
  std::span<const int64_t> dimensions;
};

inline void *locateBuffer(const schema::Binding &binding, int64_t iteration,
                          std::byte *arena) {
  return arena + binding.offset() + iteration * binding.stride();
}

/// Sets `buffers` to the addresses that the kernel receives.
inline void locateBuffers(const schema::Dispatch &dispatch, int64_t iteration,
                          std::byte *arena, std::vector<void *> &buffers) {
  buffers.clear();
  for (const schema::Binding *binding : *dispatch.bindings())
    buffers.push_back(locateBuffer(*binding, iteration, arena));
}

/// Holds one program's arena and kernels. One thread at a time may use it.
/// Copies and launches take effect in order, but perhaps only by the next
/// `wait`.
class Device {
public:
  virtual ~Device() = default;

  /// The arena, which starts as zeros, in the device's address space.
  virtual std::span<std::byte> getArena() = 0;
  /// How many bytes of memory the device has in all, for this rank.
  virtual int64_t getCapacity() const = 0;
  /// Takes about a second. A device that cannot measure them gives zeros.
  virtual Ceilings measureCeilings() const { return {}; }

  /// Copies into the arena. `source` is free at once.
  virtual void write(int64_t offset, std::span<const std::byte> source) = 0;
  /// Copies out of it. `destination` must last until `wait` has filled it.
  virtual void startRead(int64_t offset, std::span<std::byte> destination) = 0;
  /// Returns when all that was asked for is done.
  virtual void wait() = 0;

  /// A call is the launches between `begin` and `finish`. Unless `profile` is
  /// null, each launch is in it when `finish` returns.
  virtual void begin(const schema::Entry &entry, Profile *profile) = 0;
  virtual void launch(const Launch &launch) = 0;
  /// Later launches run beside the collective. Its list of transfers needs to
  /// last only until this returns.
  virtual void start(const Collective &collective) = 0;
  /// Later launches wait for the oldest collective that is under way.
  virtual void awaitCollective() = 0;
  virtual void finish() = 0;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_EXECUTOR_DEVICE_H
