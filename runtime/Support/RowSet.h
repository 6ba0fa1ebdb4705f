// Numbers the distinct ids among many.

#ifndef COGWAY_RUNTIME_SUPPORT_ROWSET_H
#define COGWAY_RUNTIME_SUPPORT_ROWSET_H

#include <bit>
#include <cstdint>
#include <vector>

namespace cogway::runtime {

/// Its time and memory follow the ids, and not their range. It has its own hash
/// table, since it is refilled for every step and must then allocate nothing.
class RowSet {
public:
  /// Empties it, and makes room for `most` distinct ids.
  void reset(size_t most) {
    ids.clear();
    places.assign(std::bit_ceil(2 * most + 2), kFree);
  }

  /// The place of `id` in `getIds`.
  int32_t add(int32_t id) {
    size_t mask = places.size() - 1;
    size_t probe = static_cast<uint64_t>(id) * 0x9e3779b97f4a7c15U >>
                   std::countl_zero(uint64_t{mask});
    while (places[probe] != kFree && ids[places[probe]] != id)
      probe = (probe + 1) & mask;
    if (places[probe] == kFree) {
      places[probe] = static_cast<int32_t>(ids.size());
      ids.push_back(id);
    }
    return places[probe];
  }

  /// In order of their first `add`.
  const std::vector<int32_t> &getIds() const { return ids; }

private:
  static constexpr int32_t kFree = -1;

  std::vector<int32_t> ids, places;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_SUPPORT_ROWSET_H
