// Streams of messages between trainers and servers.

#ifndef COGWAY_RUNTIME_SERVERS_TRANSPORT_H
#define COGWAY_RUNTIME_SERVERS_TRANSPORT_H

#include "runtime/Servers/Address.h"
#include "runtime/Support/Error.h"

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>

namespace cogway::runtime {

/// The transport refuses a longer message by ending its stream.
inline constexpr int kMostMessageBytes = 4 << 20;

/// A message on its way out.
struct Packet {
  explicit Packet(size_t size)
      : bytes(std::make_unique_for_overwrite<std::byte[]>(size)), size(size) {}

  std::span<std::byte> get() const { return {bytes.get(), size}; }
  int64_t getTotalBytes() const {
    return static_cast<int64_t>(size + borrowed.size());
  }

  std::unique_ptr<std::byte[]> bytes;
  size_t size;
  /// More bytes, which follow those without being copied. They need to last
  /// only until the packet has been sent.
  std::span<const std::byte> borrowed;
};

/// The stream has ended, or has missed a deadline, and is of no more use.
class Broken : public Error {
public:
  using Error::Error;
};

/// One thread at a time may use it. Each call fails with `Broken` after so many
/// `seconds`.
class Connection {
public:
  virtual ~Connection() = default;

  /// With `hasMore`, the message may wait for the next.
  virtual void send(Packet packet, bool hasMore, double seconds) = 0;
  /// The pieces of the next message, which last until the next call of this.
  virtual std::span<const std::span<const std::byte>>
  receive(double seconds) = 0;
};

class Listener {
public:
  /// Its connections must be gone by then.
  virtual ~Listener() = default;

  virtual int getPort() const = 0;
  /// Null once `stop` has been called.
  virtual std::unique_ptr<Connection> accept() = 0;
  /// Breaks every connection too. Any thread may call it.
  virtual void stop() = 0;
};

/// In PEM. Each side accepts only certificates that `authority` has signed.
struct Tls {
  std::string authority, certificate, key;
};

class Transport {
public:
  virtual ~Transport() = default;

  /// Tries for so many seconds, since the server may not have started yet.
  virtual std::unique_ptr<Connection> connect(const Address &address,
                                              const std::optional<Tls> &tls,
                                              double seconds) = 0;
  /// A connection breaks soon after its peer has been mute for `seconds`.
  virtual std::unique_ptr<Listener> listen(const Address &address,
                                           const std::optional<Tls> &tls,
                                           double seconds) = 0;
};

/// How a process reaches the others of its job.
struct Network {
  /// Fails if `address` would need TLS, and there is none.
  void checkSecure(const Address &address) const {
    if (!tls && !address.isLoopback())
      fail("{} is not a loopback address, so it needs mutual TLS. Give "
           "--tls-ca, --tls-cert and --tls-key",
           address.str());
  }

  Transport &transport;
  std::optional<Tls> tls;
  /// `--peer-timeout`.
  double timeout;
  /// What only the job's own processes know, if anything.
  std::string secret{};
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_SERVERS_TRANSPORT_H
