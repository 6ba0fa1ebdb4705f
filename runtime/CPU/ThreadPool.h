// Spreads a kernel's workgroups over the cores.
//
// A step is hundreds of dispatches of some 100 microseconds each, so handing
// over work must cost far less than waking a thread. Workers therefore spin
// between dispatches. A dispatch never waits for a worker to turn up, only for
// the workgroups already claimed, so one that has lost its core delays nothing
// unless it holds work.

#ifndef COGWAY_RUNTIME_CPU_THREADPOOL_H
#define COGWAY_RUNTIME_CPU_THREADPOOL_H

#include "runtime/ABI/Kernel.h"
#include "runtime/CPU/Pages.h"

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <span>
#include <stop_token>
#include <thread>
#include <vector>

namespace cogway::runtime {

class ThreadPool {
public:
  /// A kernel, and what each of its workgroups receives.
  struct Task {
    abi::Kernel kernel = nullptr;
    void *const *buffers = nullptr;
    const int64_t *dimensions = nullptr;
    const int32_t *scalars = nullptr;
    /// `run` counts these.
    int64_t workgroups = 0;
  };

  /// The thread that calls `run` is worker 0; this starts the others.
  ThreadPool(int workers, int64_t scratchBytes);

  /// Runs every workgroup of independent tasks, and returns when all are done.
  /// The caller sets its own floating-point mode; the other workers always
  /// flush to zero.
  void run(std::span<Task> tasks);

  /// Into how many the task would cut its work for so many workers.
  int64_t countWorkgroups(const Task &task, int64_t forWorkers) const {
    return task.kernel(task.buffers, task.dimensions, task.scalars,
                       scratch.getBytes().data(), forWorkers,
                       abi::kCountWorkgroups);
  }

private:
  /// Counters that different cores write are this far apart. Adjacent 64-byte
  /// lines are prefetched in pairs.
  static constexpr size_t kCacheLine = 128;

  struct Job {
    std::span<const Task> tasks;
    /// Those of all tasks.
    int64_t workgroups;
  };

  void serve(const std::stop_token &stop, int worker);
  void runUnclaimed(int worker);
  void runWorkgroup(int worker, int64_t workgroup) const;
  void sleepUntilWoken(const std::stop_token &stop);
  void wakeSleepers();

  const int workers;
  /// How long a waiting thread keeps its core before it offers it to others.
  const double secondsBeforeYield;
  const int64_t scratchStride;
  Pages scratch;

  /// Workgroups not yet claimed. Decrementing it from above zero claims one.
  alignas(kCacheLine) std::atomic<int64_t> unclaimed = 0;
  /// A worker reads this only while it holds a claim, and the caller writes it
  /// only when nobody does. So a late worker cannot mix up two jobs.
  Job job{};

  /// Workgroups not yet reported as done.
  alignas(kCacheLine) std::atomic<int64_t> unfinished = 0;

  alignas(kCacheLine) std::atomic<bool> anyAsleep = false;
  std::mutex sleepMutex;
  uint64_t wakeUps = 0;
  std::condition_variable_any wakeUp;

  /// Last, so that the threads stop before anything they use is destroyed.
  std::vector<std::jthread> threads;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_CPU_THREADPOOL_H
