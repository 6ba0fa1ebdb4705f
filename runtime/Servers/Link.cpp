#include "runtime/Servers/Link.h"

namespace cogway::runtime {

Link::Link(const Network &network, const Address &address, int server,
           int trainer, const std::string &identity)
    : name(fmt::format("server {} at {}", server, address.str())),
      timeout(network.timeout) {
  network.checkSecure(address);
  try {
    connection = network.transport.connect(address, network.tls, timeout);
  } catch (const Broken &cause) {
    reportLoss(cause);
  }
  send(pack(messages::JoinT{.identity = identity,
                            .server = server,
                            .trainer = trainer,
                            .timeout = timeout}));
  finish();
  hasJoined = true;
}

void Link::reportLoss(const Broken &cause) const {
  if (hasJoined)
    fail("{}: {}. Training resumes from its last checkpoint", name,
         cause.what());
  fail(
      "cannot reach {}: {}\nnote: is it running, and do the two sides have the "
      "same TLS authority, or both none?",
      name, cause.what());
}

void Link::reportSurprise() const {
  fail("{}: its answer is not the one that was asked for", name);
}

void Link::send(Packet packet, bool hasMore) {
  bytesSent += packet.getTotalBytes();
  try {
    connection->send(std::move(packet), hasMore, timeout);
  } catch (const Broken &cause) {
    reportLoss(cause);
  }
}

Received Link::receive(const std::function<void()> &onWaiting) {
  for (;;) {
    std::span<const std::span<const std::byte>> pieces;
    try {
      pieces = connection->receive(timeout);
    } catch (const Broken &cause) {
      reportLoss(cause);
    }
    Received answer = atPlace(name, [&] { return Received(pieces); });
    if (const messages::Refusal *refusal = answer->body_as_Refusal())
      fail("{}: {}", name, refusal->reason()->string_view());
    if (!answer->body_as_Waiting())
      return answer;
    if (onWaiting)
      onWaiting();
  }
}

std::string Link::finish(const std::function<void()> &onWaiting) {
  Received answer = receive(onWaiting);
  if (!answer->body_as_Done())
    reportSurprise();
  return flatbuffers::GetString(answer->body_as_Done()->text());
}

void Link::receiveData(std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    Received answer = receive();
    int64_t size = answer.getBytesLeft();
    if (!answer->body_as_Data() || size > std::ssize(bytes))
      reportSurprise();
    answer.copyTo(bytes.first(size));
    bytes = bytes.subspan(size);
  }
  finish();
}

} // namespace cogway::runtime
