#include "runtime/Servers/Wire.h"

#include <cstring>

namespace cogway::runtime {

Packet pack(const messages::MessageT &message, size_t payloadBytes) {
  flatbuffers::FlatBufferBuilder builder(256);
  builder.Finish(messages::Message::Pack(builder, &message));
  uint32_t size = builder.GetSize();
  Packet packet(sizeof size + size + payloadBytes);
  std::memcpy(packet.bytes.get(), &size, sizeof size);
  std::memcpy(packet.bytes.get() + sizeof size, builder.GetBufferPointer(),
              size);
  return packet;
}

Received::Received(std::span<const std::span<const std::byte>> pieces)
    : pieces(pieces) {
  for (std::span<const std::byte> piece : pieces)
    bytesLeft += std::ssize(piece);
  uint32_t size = 0;
  if (bytesLeft >= int64_t{sizeof size})
    copyTo(std::as_writable_bytes(std::span(&size, 1)));
  if (size < 2 * sizeof size || size > bytesLeft)
    fail("a message is malformed: it is cut short");
  header.resize((size + sizeof(uint64_t) - 1) / sizeof(uint64_t));
  copyTo(std::as_writable_bytes(std::span(header)).first(size));
  flatbuffers::Verifier verifier(
      reinterpret_cast<const uint8_t *>(header.data()), size);
  if (!messages::VerifyMessageBuffer(verifier))
    fail("a message is malformed");
  if (bytesLeft > kMostPayloadBytes)
    fail("a message has a payload of {} bytes, over the limit of {}", bytesLeft,
         kMostPayloadBytes);
}

void Received::copyTo(std::span<std::byte> destination) {
  std::byte *next = destination.data();
  take(std::ssize(destination), [&](std::span<const std::byte> piece) {
    next = std::ranges::copy(piece, next).out;
  });
}

std::vector<std::unique_ptr<messages::NumberT>>
packNumbers(const Numbers &numbers) {
  std::vector<std::unique_ptr<messages::NumberT>> list;
  for (const auto &[name, value] : numbers)
    list.push_back(std::make_unique<messages::NumberT>(
        messages::NumberT{.name = name, .value = value}));
  return list;
}

void addNumbers(const NumberList *list, Numbers &numbers) {
  if (list)
    for (const messages::Number *number : *list)
      numbers[number->name()->str()] += number->value();
}

} // namespace cogway::runtime
