#include "runtime/Collectives/Requests.h"

#include "runtime/CPU/FlushToZero.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Stopwatch.h"

#include <chrono>

using namespace std::chrono_literals;

namespace cogway::runtime::mpi {

/// A poll that takes longer than this has moved data, so more is likely.
static constexpr double kIdleSeconds = 5e-6;
/// Each wake-up takes a kernel's core for some microseconds. A socket's buffer
/// lasts this long at 10 Gbit/s.
static constexpr auto kNapWhileComputing = 500us;
/// A rank that waits long enough sleeps too, since another may need its core.
static constexpr double kSecondsBeforeNap = 2e-4;
static constexpr auto kNapWhileWaiting = 50us;

Requests::Requests(const Mpi &mpi)
    : mpi(mpi), thread(std::bind_front(&Requests::serve, this)) {}

void Requests::add(Call call) {
  std::scoped_lock lock(mutex);
  waiting.push_back(std::move(call));
  added.notify_one();
}

int64_t Requests::getCount() {
  std::scoped_lock lock(mutex);
  return done + std::ssize(active) + std::ssize(waiting);
}

bool Requests::poll() {
  // Either thread may be the one that adds, and both must give the same bits.
  FlushToZero flushToZero;
  Stopwatch stopwatch;
  try {
    for (; !waiting.empty() && std::ssize(active) < kMostActive;
         waiting.pop_front()) {
      int64_t slot = (done + std::ssize(active)) % kMostActive;
      waiting.front()(slot, &active.emplace_back());
    }
    int isDone = 0;
    mpi.test(&active.front(), &isDone, nullptr);
    if (isDone != 0) {
      active.pop_front();
      ++done;
      return true;
    }
  } catch (const Error &) {
    failure = std::current_exception();
    broken = true;
  }
  return stopwatch.getSeconds() > kIdleSeconds;
}

void Requests::serve(const std::stop_token &stop) {
  std::unique_lock lock(mutex);
  while (added.wait(lock, stop, [&] { return isBusy(); }) &&
         !stop.stop_requested()) {
    // The first poll after a nap is slow anyway, since the cache is cold.
    poll();
    while (isBusy() && poll()) {
      // Lets the kernels' thread add more.
      lock.unlock();
      lock.lock();
    }
    lock.unlock();
    std::this_thread::sleep_for(kNapWhileComputing);
    lock.lock();
  }
}

bool Requests::waitFor(int64_t count, double timeout) {
  std::unique_lock lock(mutex);
  Stopwatch sinceDone, sinceWork;
  while (done < count && !broken) {
    int64_t before = done;
    if (poll())
      sinceWork = {};
    if (done > before)
      sinceDone = {};
    broken |= sinceDone.getSeconds() > timeout;
    if (sinceWork.getSeconds() > kSecondsBeforeNap)
      std::this_thread::sleep_for(kNapWhileWaiting);
  }
  if (failure)
    std::rethrow_exception(failure);
  return done >= count;
}

void Requests::abandon() noexcept {
  std::scoped_lock lock(mutex);
  broken |= isBusy();
}

bool Requests::isBroken() {
  std::scoped_lock lock(mutex);
  return broken;
}

} // namespace cogway::runtime::mpi
