// Sends gradients while the backward pass goes on.

#ifndef COGWAY_RUNTIME_SERVERS_OUTBOX_H
#define COGWAY_RUNTIME_SERVERS_OUTBOX_H

#include "runtime/Servers/Link.h"

#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>

namespace cogway::runtime {

/// From `post` until `drain`, nothing else may use the links.
class Outbox {
public:
  Outbox();

  /// Waits only if too much is queued. May fail for an earlier packet.
  void post(Link &link, Packet packet);
  /// Returns when all is with the transport. Each link must then send another
  /// message, for which small packets may be waiting.
  void drain();

private:
  using Lock = std::unique_lock<std::mutex>;
  void sendOldest(Lock &lock);

  std::mutex mutex;
  std::condition_variable_any changed;
  std::deque<std::pair<Link *, Packet>> queue;
  int64_t queuedBytes = 0;
  bool isSending = false;
  std::exception_ptr failure;
  std::jthread thread;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_SERVERS_OUTBOX_H
