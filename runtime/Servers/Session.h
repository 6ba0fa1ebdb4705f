// Serves one connection.

#ifndef COGWAY_RUNTIME_SERVERS_SESSION_H
#define COGWAY_RUNTIME_SERVERS_SESSION_H

#include "runtime/Servers/BlockStore.h"
#include "runtime/Servers/Team.h"

#include <atomic>
#include <filesystem>

namespace cogway::runtime {

/// In the folder of checkpoints, while the chief configures the servers.
inline constexpr const char *kTokenFile = "cogway.job";

/// What a server's sessions share.
struct Service {
  int server, trainers;
  bool isAsynchronous;
  std::string identity, endpoint;
  /// Empty if the server was given no output folder.
  std::filesystem::path checkpoints;
  BlockStore &store;
  Team &team;
  /// The one that the server has had, if any.
  std::atomic<int> signal = 0;
};

/// Returns when the trainer leaves or the connection breaks. A request that is
/// wrong gets a refusal, and does not end the session once the trainer has
/// joined.
void runSession(Service &service, Connection &connection) noexcept;

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_SERVERS_SESSION_H
