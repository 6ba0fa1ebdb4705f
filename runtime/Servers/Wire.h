// The messages of Messages.fbs, in and out of a transport's bytes.

#ifndef COGWAY_RUNTIME_SERVERS_WIRE_H
#define COGWAY_RUNTIME_SERVERS_WIRE_H

#include "runtime/Schema/Messages_generated.h"
#include "runtime/Servers/Transport.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

namespace cogway::runtime {

/// A tensor of any size travels in payloads of at most this.
inline constexpr int64_t kMostPayloadBytes = 1 << 20;

Packet pack(const messages::MessageT &message, size_t payloadBytes);

/// The payload is the packet's last bytes, for the caller to fill in.
template <typename Body>
Packet pack(Body body, size_t payloadBytes = 0) {
  messages::MessageT message;
  message.body.Set(std::move(body));
  return pack(std::as_const(message), payloadBytes);
}

template <typename Body>
Packet pack(Body body, std::span<const std::byte> payload) {
  Packet packet = pack(std::move(body), payload.size());
  std::ranges::copy(payload, packet.get().last(payload.size()).begin());
  return packet;
}

/// A message that has arrived. Its payload lasts as long as its pieces.
class Received {
public:
  /// Fails unless the message is well formed, and within the limits.
  explicit Received(std::span<const std::span<const std::byte>> pieces);

  const messages::Message *operator->() const {
    return messages::GetMessage(header.data());
  }

  /// What is left of the payload.
  int64_t getBytesLeft() const { return bytesLeft; }

  /// Passes its next `bytes` to `consume`, in pieces. There must be so many.
  template <typename Consumer>
  void take(int64_t bytes, const Consumer &consume) {
    for (bytesLeft -= bytes; bytes > 0;) {
      std::span<const std::byte> piece = pieces.front().subspan(offset);
      piece = piece.first(std::min<size_t>(piece.size(), bytes));
      consume(piece);
      bytes -= std::ssize(piece);
      if (offset += piece.size(); offset == pieces.front().size()) {
        pieces = pieces.subspan(1);
        offset = 0;
      }
    }
  }
  void copyTo(std::span<std::byte> destination);

private:
  std::span<const std::span<const std::byte>> pieces;
  size_t offset = 0;
  int64_t bytesLeft = 0;
  std::vector<uint64_t> header;
};

using Numbers = std::map<std::string, double, std::less<>>;
using NumberList = flatbuffers::Vector<flatbuffers::Offset<messages::Number>>;

std::vector<std::unique_ptr<messages::NumberT>>
packNumbers(const Numbers &numbers);
/// Adds each of `list`, which may be null, to the number of its name.
void addNumbers(const NumberList *list, Numbers &numbers);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_SERVERS_WIRE_H
