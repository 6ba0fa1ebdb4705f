// The servers' parameters, as whole tensors.

#ifndef COGWAY_RUNTIME_SERVERS_REMOTEWEIGHTS_H
#define COGWAY_RUNTIME_SERVERS_REMOTEWEIGHTS_H

#include "runtime/Executor/StateStore.h"
#include "runtime/Servers/Catalog.h"
#include "runtime/Servers/Link.h"

#include <deque>

namespace cogway::runtime {

/// For loading and exporting weights, a piece at a time.
class RemoteWeights final : public StateStore {
public:
  /// `links` has one for each server.
  RemoteWeights(const Catalog &catalog, std::deque<Link> &links);

  const Program &getProgram() const override { return outline; }
  /// It takes effect before the answer to any later request.
  void writeState(std::string_view name, std::span<const std::byte> bytes,
                  int64_t start) override;
  void readState(std::string_view name, std::span<std::byte> bytes,
                 int64_t start) override;

private:
  const Catalog &catalog;
  std::deque<Link> &links;
  /// It has the parameters as its states, and nothing else.
  Program outline;
  std::vector<std::byte> part;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_SERVERS_REMOTEWEIGHTS_H
