#include "runtime/CUDA/Ordering.h"

#include <algorithm>
#include <numeric>

namespace cogway::runtime::cuda {

template <typename Clock>
static void raise(Clock &clock, const Clock &other) {
  for (size_t lane = 0; lane < clock.size(); ++lane)
    clock[lane] = std::max(clock[lane], other[lane]);
}

Ordering::Regions::iterator Ordering::cut(int64_t offset) {
  return regions
      .try_emplace(offset, std::prev(regions.upper_bound(offset))->second)
      .first;
}

/// Best is a lane whose last launch must be waited for anyway. Otherwise it is
/// the one that is likeliest to be idle.
size_t Ordering::chooseLane(const Clock &needed) const {
  size_t best = std::ranges::min_element(tails) - tails.begin();
  for (size_t lane = 0; lane < kLanes; ++lane)
    if (needed[lane] == tails[lane] && tails[lane] > tails[best])
      best = lane;
  return best;
}

std::vector<size_t> Ordering::add(std::span<const Access> accesses) {
  auto forEachRegion = [&](auto visit) {
    for (const Access &access : accesses)
      for (auto region = cut(access.begin), end = cut(access.end);
           region != end; ++region)
        visit(access.writes, region->second);
  };
  Clock needed{};
  forEachRegion([&](bool writes, const Region &region) {
    raise(needed, writes ? region.used : region.written);
  });
  size_t lane = chooseLane(needed);
  needed[lane] = tails[lane];

  // From the latest back, since only a later launch can imply another.
  std::array<size_t, kLanes> order{};
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(),
                    [&](size_t other) { return needed[other]; });
  std::vector<size_t> awaited;
  Clock clock{};
  for (size_t other : order) {
    if (needed[other] > clock[other]) {
      awaited.push_back(needed[other] - 1);
      raise(clock, finished[awaited.back()]);
    }
  }

  clock[lane] = tails[lane] = finished.size() + 1;
  finished.push_back(clock);
  forEachRegion([&](bool writes, Region &region) {
    if (writes) {
      region = {};
      region.written[lane] = clock[lane];
    }
    region.used[lane] = clock[lane];
  });
  return awaited;
}

} // namespace cogway::runtime::cuda
