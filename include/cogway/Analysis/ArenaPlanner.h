// Places buffers in an arena, knowing only their sizes and lifetimes.

#ifndef COGWAY_ANALYSIS_ARENAPLANNER_H
#define COGWAY_ANALYSIS_ARENAPLANNER_H

#include <cstdint>
#include <span>
#include <vector>

namespace cogway {

/// `bytes` that are live from `first` to `last`, both included.
struct BufferRequest {
  int64_t bytes, first, last;
};

struct ArenaPlan {
  /// One for each request. They are sums of the requests' sizes, so they keep
  /// any alignment that those have.
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
  /// The most bytes that are live at once.
  int64_t lowerBound = 0;
};

ArenaPlan planArena(std::span<const BufferRequest> requests);

} // namespace cogway

#endif // COGWAY_ANALYSIS_ARENAPLANNER_H
