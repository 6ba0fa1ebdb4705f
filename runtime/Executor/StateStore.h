// Named tensors that can be read and written a piece at a time.

#ifndef COGWAY_RUNTIME_EXECUTOR_STATESTORE_H
#define COGWAY_RUNTIME_EXECUTOR_STATESTORE_H

#include "runtime/Program/Program.h"

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace cogway::runtime {

/// An executor's states, or the parameters that lie on servers.
class StateStore {
public:
  virtual ~StateStore() = default;

  /// It lists the states.
  virtual const Program &getProgram() const = 0;

  /// Copy part or all of a state, from its byte `start` on.
  virtual void writeState(std::string_view name,
                          std::span<const std::byte> bytes, int64_t start) = 0;
  virtual void readState(std::string_view name, std::span<std::byte> bytes,
                         int64_t start) = 0;
  /// All of a state where it lies, or nothing if this process cannot see it.
  virtual std::span<const std::byte> viewState(std::string_view name) {
    return {};
  }
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_EXECUTOR_STATESTORE_H
