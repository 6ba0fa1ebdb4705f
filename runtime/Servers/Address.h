// Where a server listens.

#ifndef COGWAY_RUNTIME_SERVERS_ADDRESS_H
#define COGWAY_RUNTIME_SERVERS_ADDRESS_H

#include <string>
#include <string_view>

namespace cogway::runtime {

struct Address {
  /// Fails unless `text` is `HOST:PORT`. An IPv6 host is in brackets.
  static Address parse(std::string_view text);

  std::string str() const { return host + ':' + std::to_string(port); }
  /// Whether only this machine can reach it. No name is looked up.
  bool isLoopback() const;

  std::string host;
  int port = 0;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_SERVERS_ADDRESS_H
