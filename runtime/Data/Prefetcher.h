// Prepares the next step's batch while this step runs.

#ifndef COGWAY_RUNTIME_DATA_PREFETCHER_H
#define COGWAY_RUNTIME_DATA_PREFETCHER_H

#include "runtime/Data/Batch.h"

#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <stop_token>
#include <thread>

namespace cogway::runtime {

class Prefetcher {
public:
  /// Fills an empty batch. It runs on the prefetcher's own thread.
  using Loader = std::function<void(int64_t step, Batch &batch)>;

  Prefetcher(int64_t firstStep, Loader loader);

  /// The batch of the next step, valid until the next call. Throws what the
  /// loader threw.
  const Batch &take();

private:
  void load(const std::stop_token &stop, int64_t firstStep);

  Loader loader;
  Batch current;

  /// `next` and `failure` are the thread's until `isReady`, and then `take`'s.
  Batch next;
  std::exception_ptr failure;
  bool isReady = false;
  std::mutex mutex;
  std::condition_variable_any changed;

  /// Last, so that it stops before anything it uses is destroyed.
  std::jthread thread;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_DATA_PREFETCHER_H
