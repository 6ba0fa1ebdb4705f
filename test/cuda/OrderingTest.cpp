#include "runtime/CUDA/Ordering.h"

#include <gtest/gtest.h>

#include <bitset>
#include <random>

namespace cogway::runtime::cuda {
namespace {

using Launches = std::vector<size_t>;

TEST(Ordering, ReadersRunTogetherBetweenWriters) {
  Ordering ordering;
  auto add = [&](std::vector<Access> accesses) {
    return ordering.add(accesses);
  };
  EXPECT_EQ(add({{0, 10, true}}), Launches{});
  EXPECT_EQ(add({{0, 5, false}, {10, 20, true}}), Launches{0});
  EXPECT_EQ(add({{4, 10, false}, {20, 30, true}}), Launches{0});
  EXPECT_EQ(add({{30, 40, true}}), Launches{});
  EXPECT_EQ(add({{4, 5, true}}), (Launches{2, 1}));
}

bool conflict(const std::vector<Access> &left,
              const std::vector<Access> &right) {
  for (const Access &a : left)
    for (const Access &b : right)
      if ((a.writes || b.writes) &&
          std::max(a.begin, b.begin) < std::min(a.end, b.end))
        return true;
  return false;
}

TEST(Ordering, EveryConflictIsOrderedWithNoEdgeToSpare) {
  constexpr size_t kCount = 300;
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    Ordering ordering;
    std::vector<std::vector<Access>> launches;
    std::vector<std::bitset<kCount>> ancestors(kCount);
    for (size_t index = 0; index < kCount; ++index) {
      std::vector<Access> &accesses = launches.emplace_back(random() % 5);
      for (Access &access : accesses) {
        auto begin = static_cast<int64_t>(random() % (50UL * (seed + 1)));
        access = {begin, begin + static_cast<int64_t>(random() % 12),
                  random() % 3 == 0};
      }
      Launches awaited = ordering.add(accesses);
      for (size_t earlier : awaited)
        ancestors[index] |= ancestors[earlier];
      for (size_t earlier : awaited) {
        ASSERT_FALSE(ancestors[index][earlier]) << "seed " << seed;
        ancestors[index].set(earlier);
      }
      for (size_t earlier = 0; earlier < index; ++earlier)
        ASSERT_TRUE(ancestors[index][earlier] ||
                    !conflict(accesses, launches[earlier]))
            << "seed " << seed << ": " << earlier << " and " << index;
    }
  }
}

} // namespace
} // namespace cogway::runtime::cuda
