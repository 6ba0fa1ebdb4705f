// Bounds a library call that waits for other ranks and has no timeout of its
// own.

#ifndef COGWAY_RUNTIME_COLLECTIVES_WATCHDOG_H
#define COGWAY_RUNTIME_COLLECTIVES_WATCHDOG_H

#include "runtime/Collectives/Group.h"

#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <thread>

namespace cogway::runtime {

/// If it still exists after the group's timeout, it reports that and ends the
/// process, since nothing can interrupt such a call.
class Watchdog {
public:
  Watchdog(const Group &group, const char *what)
      : thread([&group, what](const std::stop_token &stop) {
          std::mutex mutex;
          std::unique_lock lock(mutex);
          std::condition_variable_any().wait_for(
              lock, stop, std::chrono::duration<double>(group.getTimeout()),
              [] { return false; });
          if (stop.stop_requested())
            return;
          std::fprintf(stderr, "error: %s\n",
                       group.describeSilence(what).c_str());
          std::_Exit(1);
        }) {}

private:
  std::jthread thread;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_COLLECTIVES_WATCHDOG_H
