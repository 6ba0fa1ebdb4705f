// A trainer's stream to one server.

#ifndef COGWAY_RUNTIME_SERVERS_LINK_H
#define COGWAY_RUNTIME_SERVERS_LINK_H

#include "runtime/Servers/Wire.h"

#include <atomic>
#include <functional>

namespace cogway::runtime {

/// One thread at a time may use it. Each failure names the server.
class Link {
public:
  /// Connects, and joins as `trainer`.
  Link(const Network &network, const Address &address, int server, int trainer,
       const std::string &identity);

  /// With `hasMore`, the message may wait for the next.
  void send(Packet packet, bool hasMore = false);
  /// The next answer, which lasts until the one after it. Fails on a refusal.
  /// `onWaiting` runs each time that the server says it is still at work.
  Received receive(const std::function<void()> &onWaiting = {});
  /// The text of the `Done` that must come next.
  std::string finish(const std::function<void()> &onWaiting = {});
  /// Fills `bytes` from the `Data` that must come next, and finishes.
  void receiveData(std::span<std::byte> bytes);

  int64_t getBytesSent() const { return bytesSent; }

  [[noreturn]] void reportSurprise() const;

private:
  [[noreturn]] void reportLoss(const Broken &cause) const;

  std::string name;
  double timeout;
  std::unique_ptr<Connection> connection;
  bool hasJoined = false;
  std::atomic<int64_t> bytesSent = 0;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_SERVERS_LINK_H
