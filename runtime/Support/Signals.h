// The signals that ask a run to save a checkpoint and stop.

#ifndef COGWAY_RUNTIME_SUPPORT_SIGNALS_H
#define COGWAY_RUNTIME_SUPPORT_SIGNALS_H

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <string_view>

namespace cogway::runtime {

/// The last is the one that `mpirun` passes on without killing the ranks.
inline constexpr std::array kStopSignals{SIGINT, SIGTERM, SIGUSR1};

/// What the first Ctrl-C is answered with.
inline constexpr std::string_view kStoppingNotice =
    "\nStopping once a checkpoint is saved. Ctrl-C again stops at once\n";

/// Tells a user's second Ctrl-C from an echo of the first: launchers often send
/// one signal to the process and one to its group. Handlers may use it.
class Insistence {
public:
  /// Call this with each stop signal. It says whether to stop without saving.
  bool insists(int signal) {
    constexpr auto kLongestEcho = std::chrono::milliseconds(300);
    Clock::time_point earlier, now = Clock::now();
    return !first.compare_exchange_strong(earlier, now) && signal == SIGINT &&
           now - earlier > kLongestEcho;
  }
  void forget() { first = Clock::time_point(); }

private:
  using Clock = std::chrono::steady_clock;
  std::atomic<Clock::time_point> first;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_SUPPORT_SIGNALS_H
