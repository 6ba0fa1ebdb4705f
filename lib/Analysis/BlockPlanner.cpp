#include "cogway/Analysis/BlockPlanner.h"

#include <algorithm>
#include <numeric>

namespace cogway {

static int64_t divideUp(int64_t count, int64_t by) {
  return (count + by - 1) / by;
}

/// FNV-1a, which unlike `std::hash` is the same everywhere.
static uint64_t hashName(const std::string &name) {
  uint64_t hash = 0xcbf29ce484222325;
  for (unsigned char letter : name)
    hash = (hash ^ letter) * 0x100000001b3;
  return hash;
}

static std::vector<PlannedBlock> cut(const BlockRequest &request,
                                     const BlockRules &rules) {
  std::vector<PlannedBlock> blocks;
  auto add = [&](int64_t first, int64_t step, int64_t rows) {
    blocks.push_back({request.name + ".block" + std::to_string(blocks.size()),
                      first, step, rows, /*server=*/first});
  };
  if (request.isDistributed) {
    for (int64_t server = 0; server < std::min(rules.servers, request.rows);
         ++server)
      add(server, rules.servers,
          divideUp(request.rows - server, rules.servers));
  } else {
    int64_t elements = request.rows * request.rowElements;
    int64_t count = std::clamp<int64_t>(elements / rules.minBlockSize, 1,
                                        rules.slices ? rules.servers : 1);
    int64_t each = divideUp(divideUp(elements, count), request.rowElements);
    for (int64_t first = 0; first < request.rows; first += each)
      add(first, 1, std::min(each, request.rows - first));
  }
  if (blocks.size() == 1)
    blocks.front().name = request.name;
  return blocks;
}

std::vector<std::vector<PlannedBlock>>
planBlocks(std::span<const BlockRequest> requests, const BlockRules &rules) {
  std::vector<size_t> order(requests.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](size_t index) { return requests[index].name; });
  std::vector<std::vector<PlannedBlock>> plan(requests.size());
  uint64_t turn = 0;
  for (size_t index : order) {
    plan[index] = cut(requests[index], rules);
    if (requests[index].isDistributed)
      continue;
    for (PlannedBlock &block : plan[index])
      block.server = static_cast<int64_t>(
          (rules.hashes ? hashName(block.name) : turn++) % rules.servers);
  }
  return plan;
}

} // namespace cogway
