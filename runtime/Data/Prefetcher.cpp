#include "runtime/Data/Prefetcher.h"

#include <utility>

namespace cogway::runtime {

Prefetcher::Prefetcher(int64_t firstStep, Loader loader)
    : loader(std::move(loader)),
      thread([this, firstStep](const std::stop_token &stop) {
        load(stop, firstStep);
      }) {}

const Batch &Prefetcher::take() {
  std::unique_lock lock(mutex);
  changed.wait(lock, [&] { return isReady; });
  if (failure)
    std::rethrow_exception(failure);
  std::swap(current, next);
  isReady = false;
  lock.unlock();
  changed.notify_one();
  return current;
}

void Prefetcher::load(const std::stop_token &stop, int64_t firstStep) {
  for (int64_t step = firstStep; !stop.stop_requested(); ++step) {
    try {
      next.clear();
      loader(step, next);
    } catch (...) {
      failure = std::current_exception();
    }
    std::unique_lock lock(mutex);
    isReady = true;
    changed.notify_one();
    changed.wait(lock, stop, [&] { return !isReady; });
  }
}

} // namespace cogway::runtime
