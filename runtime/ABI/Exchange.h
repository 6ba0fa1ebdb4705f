// What the compiler and the runtime must work out alike, about what ranks send.

#ifndef COGWAY_RUNTIME_ABI_EXCHANGE_H
#define COGWAY_RUNTIME_ABI_EXCHANGE_H

#include "runtime/ABI/Names.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>

namespace cogway::abi {

/// How many of a tensor's `elements` DGC sends.
inline int64_t countSent(int64_t elements, double sparsity) {
  double sent =
      std::floor(static_cast<double>(elements) * (1 - sparsity) + 1e-6);
  return std::max<int64_t>(1, static_cast<int64_t>(sent));
}

/// The same for the dimension of that name, if it is such a count.
inline std::optional<int64_t> findSent(std::string_view name, double sparsity) {
  if (!name.starts_with(dimension::kSentOf))
    return std::nullopt;
  int64_t elements = 0;
  std::from_chars(name.begin() + dimension::kSentOf.size(), name.end(),
                  elements);
  return countSent(elements, sparsity);
}

/// How many of `whole` items `rank` owns, if each takes `part` in turn.
constexpr int64_t countOwned(int64_t whole, int64_t part, int64_t rank) {
  return std::clamp<int64_t>(whole - rank * part, 0, part);
}

/// The elements that `rank` sends in a collective, which a ring achieves.
/// `reduces` and `gathers` are both true of an all-reduce.
constexpr int64_t countTraffic(bool reduces, bool gathers, int64_t whole,
                               int64_t part, int64_t rank, int64_t ranks) {
  if (reduces && gathers)
    return 2 * whole * (ranks - 1) / ranks;
  int64_t own = countOwned(whole, part, rank);
  return reduces ? whole - own : own * (ranks - 1);
}

} // namespace cogway::abi

#endif // COGWAY_RUNTIME_ABI_EXCHANGE_H
