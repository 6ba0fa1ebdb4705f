#include "cogway/Analysis/BlockPlanner.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>

namespace cogway {
namespace {

struct Job {
  explicit Job(uint64_t seed) {
    std::mt19937_64 random(seed);
    auto draw = [&](int64_t most) {
      return 1 + static_cast<int64_t>(random() % most);
    };
    rules = {draw(9), draw(4) > 1, kSmallestBlock * draw(3), draw(2) > 1};
    for (int64_t count = draw(5); count > 0; --count)
      requests.push_back(
          {"p" + std::to_string(count), draw(300), draw(700), draw(5) == 1});
  }

  BlockRules rules;
  std::vector<BlockRequest> requests;
};

TEST(BlockPlanner, EachRowIsInOneBlock) {
  for (uint64_t seed = 0; seed < 500; ++seed) {
    SCOPED_TRACE(seed);
    Job job(seed);
    auto plan = planBlocks(job.requests, job.rules);
    for (size_t index = 0; index < plan.size(); ++index) {
      std::vector<int> owners(job.requests[index].rows);
      for (const PlannedBlock &block : plan[index]) {
        ASSERT_GT(block.rows, 0);
        ASSERT_LT(block.server, job.rules.servers);
        for (int64_t row = 0; row < block.rows; ++row)
          ++owners.at(block.first + row * block.step);
      }
      EXPECT_EQ(std::ranges::count(owners, 1), std::ssize(owners));
    }
  }
}

TEST(BlockPlanner, TheOrderOfParametersChangesNothing) {
  auto findServers = [](const Job &job) {
    std::map<std::string, int64_t> servers;
    for (const auto &blocks : planBlocks(job.requests, job.rules))
      for (const PlannedBlock &block : blocks)
        servers[block.name] = block.server;
    return servers;
  };
  for (uint64_t seed = 0; seed < 500; ++seed) {
    Job job(seed), reversed(seed);
    std::ranges::reverse(reversed.requests);
    EXPECT_EQ(findServers(job), findServers(reversed)) << seed;
  }
}

} // namespace
} // namespace cogway
