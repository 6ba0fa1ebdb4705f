// Does jobs on several threads, with the effects of doing them one by one.

#ifndef COGWAY_RUNTIME_DATA_WORKERS_H
#define COGWAY_RUNTIME_DATA_WORKERS_H

#include <cstddef>
#include <functional>
#include <optional>

namespace cogway::runtime {

/// About how much text makes a job: a millisecond's worth.
inline constexpr size_t kJobBytes = 1 << 14;

struct Job {
  /// Runs on any thread.
  std::function<void()> work;
  /// Runs on the caller's thread, after `work` and after the jobs before it.
  /// It runs even if `work` threw, and then that error is passed on.
  std::function<void()> finish;
};

/// Does jobs until `next` has no more, holding only a few for each thread. Of
/// several errors, it throws the one that a single thread would meet first.
/// `threads` counts the caller's, and 0 means every usable core.
void runInOrder(int threads, const std::function<std::optional<Job>()> &next);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_DATA_WORKERS_H
