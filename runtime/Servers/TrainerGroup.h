// The trainers as ranks, which meet at the first server.

#ifndef COGWAY_RUNTIME_SERVERS_TRAINERGROUP_H
#define COGWAY_RUNTIME_SERVERS_TRAINERGROUP_H

#include "runtime/Collectives/Group.h"
#include "runtime/Servers/Link.h"

namespace cogway::runtime {

/// It carries counts, scores and settings. A trainer's program has no
/// collectives.
class TrainerGroup final : public Group {
public:
  /// Waits for all trainers.
  TrainerGroup(Link &link, int trainer, int trainers, double seconds);

  void start(const Collective &) override;
  void wait() override {}
  void abandon() noexcept override {}
  void broadcast(std::span<std::byte> bytes, int from) override;
  void send(std::span<std::byte> bytes, int from, int to) override;

private:
  void gatherBytes(std::span<const std::byte> own,
                   std::span<std::byte> all) override;

  Link &link;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_SERVERS_TRAINERGROUP_H
