// Keeps MPI's non-blocking calls moving while the kernels run.
//
// MPI makes progress only inside its own calls, and its blocking ones spin. So
// a thread of this class polls now and then, and takes no core for itself.

#ifndef COGWAY_RUNTIME_COLLECTIVES_REQUESTS_H
#define COGWAY_RUNTIME_COLLECTIVES_REQUESTS_H

#include "runtime/Collectives/Mpi.h"

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

namespace cogway::runtime::mpi {

/// A queue of calls. A few at a time are under way, and they start in order.
class Requests {
public:
  static constexpr int64_t kMostActive = 4;

  /// Makes a call. No other that is under way has the same `slot`, which is
  /// below `kMostActive`.
  using Call = std::function<void(int64_t slot, Request *)>;

  explicit Requests(const Mpi &mpi);

  void add(Call call);
  /// How many have been added so far.
  int64_t getCount();

  /// Waits until the first `count` are done. It gives up, and returns false,
  /// once `timeout` seconds pass in which none is. An error of any call comes
  /// here.
  bool waitFor(int64_t count, double timeout);

  /// Makes no more calls to MPI, if any is unfinished.
  void abandon() noexcept;
  /// Whether that has happened, or a call has failed or timed out.
  bool isBroken();

private:
  void serve(const std::stop_token &stop);
  /// Returns whether there was anything to do. The caller holds `mutex`.
  bool poll();
  bool isBusy() const {
    return !broken && !(waiting.empty() && active.empty());
  }

  const Mpi &mpi;
  std::mutex mutex;
  std::condition_variable_any added;
  std::deque<Call> waiting;
  std::deque<Request> active;
  int64_t done = 0;
  bool broken = false;
  std::exception_ptr failure;
  /// Last, so that it stops before anything that it uses is destroyed.
  std::jthread thread;
};

} // namespace cogway::runtime::mpi

#endif // COGWAY_RUNTIME_COLLECTIVES_REQUESTS_H
