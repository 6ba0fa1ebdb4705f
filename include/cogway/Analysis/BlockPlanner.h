// Cuts parameters into blocks of rows, and deals them out to servers.

#ifndef COGWAY_ANALYSIS_BLOCKPLANNER_H
#define COGWAY_ANALYSIS_BLOCKPLANNER_H

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace cogway {

/// The least that `BlockRules::minBlockSize` may be.
inline constexpr int64_t kSmallestBlock = 8192;

struct BlockRules {
  int64_t servers = 1;
  bool slices = true;
  int64_t minBlockSize = kSmallestBlock;
  /// Whether a block's name picks its server. Otherwise they take turns.
  bool hashes = false;
};

struct BlockRequest {
  std::string name;
  int64_t rows, rowElements;
  /// Whether row `i` goes to server `i` modulo their number.
  bool isDistributed = false;
};

/// The rows `first + i * step`, for `i` below `rows`.
struct PlannedBlock {
  /// That of the parameter, if it is the only block.
  std::string name;
  int64_t first, step, rows, server;
};

/// The blocks of each request, which do not depend on the requests' order.
std::vector<std::vector<PlannedBlock>>
planBlocks(std::span<const BlockRequest> requests, const BlockRules &rules);

} // namespace cogway

#endif // COGWAY_ANALYSIS_BLOCKPLANNER_H
