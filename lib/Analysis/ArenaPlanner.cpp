#include "cogway/Analysis/ArenaPlanner.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace cogway {

static int64_t findLowerBound(std::span<const BufferRequest> requests) {
  std::map<int64_t, int64_t> changes;
  for (const BufferRequest &request : requests) {
    changes[request.first] += request.bytes;
    changes[request.last + 1] -= request.bytes;
  }
  int64_t live = 0, most = 0;
  for (auto [time, change] : changes) {
    live += change;
    most = std::max(most, live);
  }
  return most;
}

/// Gives each request in turn the lowest offset that is free for its lifetime.
template <typename Key>
static ArenaPlan placeInOrder(std::span<const BufferRequest> requests,
                              Key key) {
  std::vector<size_t> order(requests.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t index) {
    return std::pair(key(requests[index]), index);
  });

  ArenaPlan plan;
  plan.offsets.resize(requests.size());
  std::vector<size_t> placed; // By offset.
  for (size_t index : order) {
    const BufferRequest &request = requests[index];
    int64_t offset = 0;
    for (size_t other : placed) {
      if (plan.offsets[other] >= offset + request.bytes)
        break;
      if (requests[other].first <= request.last &&
          request.first <= requests[other].last)
        offset = std::max(offset, plan.offsets[other] + requests[other].bytes);
    }
    plan.offsets[index] = offset;
    plan.bytes = std::max(plan.bytes, offset + request.bytes);
    placed.insert(std::ranges::upper_bound(
                      placed, offset, {},
                      [&](size_t other) { return plan.offsets[other]; }),
                  index);
  }
  return plan;
}

/// Neither order wins on every graph, and both are cheap.
ArenaPlan planArena(std::span<const BufferRequest> requests) {
  ArenaPlan largestFirst = placeInOrder(
      requests, [](const BufferRequest &request) { return -request.bytes; });
  ArenaPlan longestFirst =
      placeInOrder(requests, [](const BufferRequest &request) {
        return request.first - request.last;
      });
  ArenaPlan &best =
      longestFirst.bytes < largestFirst.bytes ? longestFirst : largestFirst;
  best.lowerBound = findLowerBound(requests);
  return std::move(best);
}

} // namespace cogway
