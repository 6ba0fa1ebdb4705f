// A whole job on this machine, with a process for each server and trainer.

#ifndef COGWAY_RUNTIME_SERVERS_LOCALJOB_H
#define COGWAY_RUNTIME_SERVERS_LOCALJOB_H

#include "runtime/Servers/Address.h"

#include <functional>
#include <span>

namespace cogway::runtime {

struct LocalJob {
  int servers, trainers;
  /// Whether the job outlives a trainer.
  bool isAsynchronous;
  /// Each of these runs in a process of its own, and gives its exit status. A
  /// server reports its address once it listens.
  std::function<int(int, const std::function<void(const Address &)> &)> serve;
  std::function<int(int, std::span<const Address>)> train;

  /// Returns the job's exit status. No thread may have started. Signals to stop
  /// reach the trainers.
  int run() const;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_SERVERS_LOCALJOB_H
