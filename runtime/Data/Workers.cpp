#include "runtime/Data/Workers.h"

#include "runtime/CPU/Host.h"
#include "runtime/Support/Caller.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <stop_token>
#include <thread>
#include <vector>

namespace cogway::runtime {
namespace {

/// The thread that reads and stores cannot keep more of them busy.
constexpr int kMostThreads = 32;
constexpr size_t kJobsPerThread = 4;

class Queue {
public:
  explicit Queue(size_t threads) : mostThreads(threads) {}

  void add(Job job) {
    {
      std::scoped_lock lock(mutex);
      entries.push_back({std::move(job)});
      // So a small file starts no thread.
      if (++unclaimed > 1 && helpers.size() + 1 < mostThreads)
        helpers.emplace_back(
            [this](const std::stop_token &stop) { serve(stop); });
    }
    hasWork.notify_one();
  }

  /// Finishes jobs until only so many are left. It works rather than waits.
  void reduceTo(size_t left) {
    std::unique_lock lock(mutex);
    while (entries.size() > left) {
      if (entries.front().isDone)
        finishFirst(lock);
      else if (unclaimed > 0)
        doNext(lock);
      else
        hasResult.wait(lock);
    }
  }

private:
  struct Entry {
    Job job;
    bool isDone = false;
    std::exception_ptr failure{};
  };

  void serve(const std::stop_token &stop) {
    std::unique_lock lock(mutex);
    while (hasWork.wait(lock, stop, [&] { return unclaimed > 0; }) &&
           !stop.stop_requested())
      doNext(lock);
  }

  void doNext(std::unique_lock<std::mutex> &lock) {
    Entry &entry = entries[entries.size() - unclaimed--];
    lock.unlock();
    try {
      entry.job.work();
    } catch (...) {
      entry.failure = std::current_exception();
    }
    lock.lock();
    entry.isDone = true;
    hasResult.notify_one();
  }

  void finishFirst(std::unique_lock<std::mutex> &lock) {
    {
      Entry entry = std::move(entries.front());
      entries.pop_front();
      lock.unlock();
      entry.job.finish();
      if (entry.failure)
        std::rethrow_exception(entry.failure);
    }
    lock.lock();
  }

  size_t mostThreads;
  std::mutex mutex;
  std::condition_variable_any hasWork;
  std::condition_variable hasResult;
  /// Adding to a deque moves none of its entries. The unclaimed are the last.
  std::deque<Entry> entries;
  size_t unclaimed = 0;
  /// Last, so that they stop before anything they use is destroyed.
  std::vector<std::jthread> helpers;
};

} // namespace

void runInOrder(int threads, const std::function<std::optional<Job>()> &next) {
  size_t count =
      std::min(threads > 0 ? threads : getUsableCores(), kMostThreads);
  Queue queue(count);
  // The first job may load a tokenizer, for which the others could only wait.
  for (size_t held = 0;; held = kJobsPerThread * count) {
    checkInterrupt();
    std::optional<Job> job;
    try {
      job = next();
    } catch (...) {
      queue.reduceTo(0);
      throw;
    }
    if (!job)
      break;
    queue.add(std::move(*job));
    queue.reduceTo(held);
  }
  queue.reduceTo(0);
}

} // namespace cogway::runtime
