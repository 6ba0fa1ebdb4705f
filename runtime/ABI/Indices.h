// What may stand among indices besides those in range.

#ifndef COGWAY_RUNTIME_ABI_INDICES_H
#define COGWAY_RUNTIME_ABI_INDICES_H

#include <cstdint>

namespace cogway::abi {

/// A label that is not scored.
inline constexpr int32_t kIgnoredLabel = -100;

/// The values below 0 that an op passes over. Each allows more than the last.
enum class Ignored : uint8_t { None, Label, Negative };

constexpr bool isIgnored(int64_t index, Ignored which) {
  return which == Ignored::Negative
             ? index < 0
             : which == Ignored::Label && index == kIgnoredLabel;
}

} // namespace cogway::abi

#endif // COGWAY_RUNTIME_ABI_INDICES_H
