// The transport, as one bidirectional gRPC stream for each trainer and server.

#ifndef COGWAY_RUNTIME_SERVERS_GRPC_H
#define COGWAY_RUNTIME_SERVERS_GRPC_H

#include "runtime/Servers/Transport.h"

namespace cogway::runtime {

/// gRPC starts its threads only on first use, so a process may fork until then.
Transport &getGrpc();

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_SERVERS_GRPC_H
