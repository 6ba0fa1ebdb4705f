// Finds which launches of a call may run at once, from the memory that they
// touch. Most of a step's launches are tiny and off its critical path: the sums
// that end a bias's gradient, the squares for the norm, a vector's update.

#ifndef COGWAY_RUNTIME_CUDA_ORDERING_H
#define COGWAY_RUNTIME_CUDA_ORDERING_H

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

namespace cogway::runtime::cuda {

struct Access {
  int64_t begin, end;
  bool writes;
};

/// Deals launches onto a few lanes, each of which runs in order. That bounds
/// what a launch can wait for, so the work is linear in the launches.
class Ordering {
public:
  static constexpr size_t kLanes = 8;

  /// Adds the next launch, and returns the earlier ones that it must wait for,
  /// by number. None of them waits for another.
  std::vector<size_t> add(std::span<const Access> accesses);

private:
  /// A launch in each lane, as its number plus one, or 0 for none.
  using Clock = std::array<size_t, kLanes>;

  struct Region {
    /// Its last write, and its last uses of either kind.
    Clock written{}, used{};
  };
  using Regions = std::map<int64_t, Region>;

  /// The region that starts at `offset`, which this cuts off if need be.
  Regions::iterator cut(int64_t offset);
  size_t chooseLane(const Clock &needed) const;

  /// By their starts. Each reaches to the next.
  Regions regions{{INT64_MIN, {}}};
  /// For each launch, all that has finished once it has.
  std::vector<Clock> finished;
  Clock tails{};
};

} // namespace cogway::runtime::cuda

#endif // COGWAY_RUNTIME_CUDA_ORDERING_H
