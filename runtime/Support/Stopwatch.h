// Elapsed wall time.

#ifndef COGWAY_RUNTIME_SUPPORT_STOPWATCH_H
#define COGWAY_RUNTIME_SUPPORT_STOPWATCH_H

#include <chrono>

namespace cogway::runtime {

class Stopwatch {
public:
  /// The time since construction.
  double getSeconds() const {
    return std::chrono::duration<double>(Clock::now() - start).count();
  }

private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start = Clock::now();
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_SUPPORT_STOPWATCH_H
