#include "runtime/CPU/ThreadPool.h"

#include "runtime/CPU/FlushToZero.h"
#include "runtime/CPU/Host.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Stopwatch.h"

#include <limits>
#include <system_error>

namespace cogway::runtime {

/// Longer than nearly any gap within a step, and short enough that an idle pool
/// costs nothing.
static constexpr double kSecondsBeforeSleep = 1e-3;
static constexpr double kSecondsBeforeYield = 2e-4;
static constexpr double kForever = std::numeric_limits<double>::infinity();

/// Each worker's scratch starts a page, as prefetchers stop at a page's end.
static constexpr int64_t kPage = 4096;
static_assert(kPage % abi::kAlignment == 0);

/// Tells the core that this is a spin loop, which frees it for a sibling.
static void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  asm volatile("isb");
#endif
}

/// Spins until `isReady` holds, or returns false after `timeout` seconds.
template <typename Predicate>
static bool spinUntil(const Predicate &isReady, double secondsBeforeYield,
                      double timeout) {
  constexpr int kSpinsPerClockRead = 64;
  if (isReady())
    return true;
  Stopwatch stopwatch;
  while (true) {
    for (int spin = 0; spin < kSpinsPerClockRead; ++spin) {
      relax();
      if (isReady())
        return true;
    }
    double waited = stopwatch.getSeconds();
    if (waited > timeout)
      return false;
    if (waited >= secondsBeforeYield)
      std::this_thread::yield();
  }
}

ThreadPool::ThreadPool(int workers, int64_t scratchBytes)
    : workers(workers),
      // With too few cores, the thread being waited for may need this one.
      secondsBeforeYield(workers > getUsableCores() ? 0 : kSecondsBeforeYield),
      scratchStride((scratchBytes + kPage - 1) / kPage * kPage),
      scratch(workers * scratchStride, "the kernels' scratch memory") {
  try {
    for (int worker = 1; worker < workers; ++worker)
      threads.emplace_back(
          [this, worker](const std::stop_token &stop) { serve(stop, worker); });
  } catch (const std::system_error &error) {
    fail("cannot start {} threads: {}", workers, error.what());
  }
}

void ThreadPool::run(std::span<Task> tasks) {
  int64_t workgroups = 0;
  for (Task &task : tasks) {
    task.workgroups = std::max<int64_t>(countWorkgroups(task, workers), 0);
    workgroups += task.workgroups;
  }
  job = {tasks, workgroups};
  if (workgroups <= 1 || workers == 1) {
    for (int64_t workgroup = 0; workgroup < workgroups; ++workgroup)
      runWorkgroup(0, workgroup);
    return;
  }

  unfinished.store(workgroups, std::memory_order_relaxed);
  // Sequentially consistent, as in `sleepUntilWoken`: either a worker on its
  // way to sleep sees the work, or this thread sees that it sleeps.
  unclaimed.store(workgroups);
  if (anyAsleep.load())
    wakeSleepers();
  runUnclaimed(0);
  spinUntil([&] { return unfinished.load(std::memory_order_acquire) == 0; },
            secondsBeforeYield, kForever);
}

void ThreadPool::serve(const std::stop_token &stop, int worker) {
  FlushToZero flushToZero;
  auto hasWork = [&] { return unclaimed.load(std::memory_order_relaxed) > 0; };
  while (!stop.stop_requested()) {
    if (spinUntil(hasWork, secondsBeforeYield, kSecondsBeforeSleep))
      runUnclaimed(worker);
    else
      sleepUntilWoken(stop);
  }
}

void ThreadPool::runUnclaimed(int worker) {
  int64_t done = 0;
  for (int64_t left = 0;
       (left = unclaimed.fetch_sub(1, std::memory_order_acquire)) > 0; ++done)
    runWorkgroup(worker, job.workgroups - left);
  // One report for all: the job cannot end, nor the next begin, without it.
  if (done > 0)
    unfinished.fetch_sub(done, std::memory_order_release);
}

void ThreadPool::runWorkgroup(int worker, int64_t workgroup) const {
  const Task *task = job.tasks.data();
  for (; workgroup >= task->workgroups; ++task)
    workgroup -= task->workgroups;
  task->kernel(task->buffers, task->dimensions, task->scalars,
               scratch.getBytes().data() + worker * scratchStride, workers,
               workgroup);
}

void ThreadPool::sleepUntilWoken(const std::stop_token &stop) {
  std::unique_lock lock(sleepMutex);
  anyAsleep.store(true);
  if (unclaimed.load() > 0)
    return;
  // Waking to find the work gone is still useful: more is on its way.
  wakeUp.wait(lock, stop, [&, seen = wakeUps] { return wakeUps != seen; });
}

void ThreadPool::wakeSleepers() {
  {
    std::scoped_lock lock(sleepMutex);
    anyAsleep.store(false);
    ++wakeUps;
  }
  wakeUp.notify_all();
}

} // namespace cogway::runtime
