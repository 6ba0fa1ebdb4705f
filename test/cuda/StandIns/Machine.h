// The emulated GPU, as the stand-ins for NVIDIA's libraries share it.

#ifndef COGWAY_TEST_CUDA_STANDINS_MACHINE_H
#define COGWAY_TEST_CUDA_STANDINS_MACHINE_H

#include "test/cuda/Emulator/Emulator.h"
#include "test/cuda/StandIns/Counters.h"

#include <cuda.h>
#include <fmt/core.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <typeinfo>
#include <utility>
#include <vector>

namespace cogway::standin {

/// A call broke a rule. `status` is the error of whichever library it was in.
struct Violation : std::runtime_error {
  Violation(int status, const std::string &cause)
      : std::runtime_error(cause), status(status) {}
  int status;
};

template <typename... Args>
void require(bool condition, int status, fmt::format_string<Args...> format,
             Args &&...args) {
  if (!condition)
    throw Violation(status, fmt::format(format, std::forward<Args>(args)...));
}

/// Runs the body of a library function, one at a time, and returns its status.
int guard(const std::function<void()> &body);
/// Why this thread's latest call failed.
const char *getLastCause();

/// The same for a driver function that needs a current context. After a
/// kernel's fault, these all fail.
CUresult guardInContext(const std::function<void()> &body);
bool hasCurrentContext();

/// The integer in the environment variable `COGWAY_EMULATED_name`.
int64_t getSetting(const char *name, int64_t otherwise);
int getComputeCapability();
int getMaxSharedBytes();

/// What a handle points to.
struct Object {
  virtual ~Object() = default;
};

/// Work throws this if it must wait for another process. It is tried again
/// later.
struct NotReady : std::exception {};
inline constexpr std::chrono::microseconds kPollInterval{200};

struct Allocation {
  size_t bytes;
  bool isPinned;
};

/// All that belongs to the primary context.
struct Machine {
  std::map<const void *, std::shared_ptr<Object>> objects;
  std::map<std::byte *, Allocation> allocations;
  /// Set by the first fault, which a real context never recovers from either.
  std::string fault;
  Counters counters;
  /// Which of the GPUs this process has taken.
  CUdevice device = 0;
};

Machine &getMachine();

template <typename T>
T *add(T object) {
  auto added = std::make_shared<T>(std::move(object));
  getMachine().objects.emplace(added.get(), added);
  return added.get();
}

/// The object behind a handle, which must be a live one of that type.
template <typename T>
std::shared_ptr<T> get(const void *handle,
                       int status = CUDA_ERROR_INVALID_HANDLE) {
  auto found = getMachine().objects.find(handle);
  std::shared_ptr<T> object = found == getMachine().objects.end()
                                  ? nullptr
                                  : std::dynamic_pointer_cast<T>(found->second);
  require(object != nullptr, status, "{} is not a live {}", handle,
          typeid(T).name());
  return object;
}

template <typename T>
void destroy(const void *handle, int status = CUDA_ERROR_INVALID_HANDLE) {
  get<T>(handle, status);
  getMachine().objects.erase(handle);
}

// Memory.cpp

/// Whether all of the bytes are in one allocation of device memory.
bool isDeviceMemory(const void *begin, size_t bytes);
std::vector<emulator::MemoryRange> listDeviceMemory();
/// The host can touch device memory only while it plays the GPU.
void setDeviceMemoryAccessible(bool accessible);
void freeAllMemory();

// Streams.cpp

/// Adds `work` to the stream, or to the graph that it is capturing. It may
/// throw `emulator::Fault`.
void enqueue(CUstream stream, std::function<void()> work);
bool isCapturing(CUstream stream);
/// Runs the work of every stream, as freeing memory does.
void finishAllWork();

} // namespace cogway::standin

#endif // COGWAY_TEST_CUDA_STANDINS_MACHINE_H
