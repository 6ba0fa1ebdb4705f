// A parameter server.

#ifndef COGWAY_RUNTIME_SERVERS_SERVER_H
#define COGWAY_RUNTIME_SERVERS_SERVER_H

#include "runtime/Program/Program.h"
#include "runtime/Servers/Transport.h"

#include <functional>

namespace cogway::runtime {

struct ServerPlace {
  int number;
  Address address;
  /// The run's folder. Without one, the server can only be evaluated against.
  std::string output;
  /// 0 means its share of the cores.
  int threads = 0;
  /// The servers that share this machine, itself included.
  int neighbours = 1;
};

/// Serves one job for `trainer`'s program, and returns the exit status. Fails
/// if the job does. `onReady` learns the address once trainers can connect.
int serve(const Program &trainer, const Network &network,
          const ServerPlace &place,
          const std::function<void(const Address &)> &onReady);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_SERVERS_SERVER_H
