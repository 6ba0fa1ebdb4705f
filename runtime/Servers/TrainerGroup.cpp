#include "runtime/Servers/TrainerGroup.h"

#include <sched.h>
#include <unistd.h>

#include <array>
#include <climits>

namespace cogway::runtime {

namespace {
struct Whereabouts {
  std::array<char, HOST_NAME_MAX + 1> host{};
  cpu_set_t cores{};
};
} // namespace

TrainerGroup::TrainerGroup(Link &link, int trainer, int trainers,
                           double seconds)
    : link(link) {
  rank = trainer;
  size = trainers;
  timeout = seconds;
  Whereabouts own;
  gethostname(own.host.data(), own.host.size() - 1);
  sched_getaffinity(0, sizeof own.cores, &own.cores);
  localSize = coreSharers = 0;
  for (int other = 0; const Whereabouts &each : gather(own)) {
    bool isNeighbour = each.host == own.host;
    localRank += other++ < rank && isNeighbour ? 1 : 0;
    localSize += isNeighbour ? 1 : 0;
    coreSharers += isNeighbour && CPU_EQUAL(&each.cores, &own.cores) ? 1 : 0;
  }
}

void TrainerGroup::start(const Collective &) {
  fail("invalid program: it has both servers and collectives");
}

void TrainerGroup::send(std::span<std::byte>, int, int) {
  fail("trainers with servers send nothing to one another");
}

void TrainerGroup::gatherBytes(std::span<const std::byte> own,
                               std::span<std::byte> all) {
  if (size == 1) {
    std::ranges::copy(own, all.begin());
    return;
  }
  link.send(pack(messages::MeetT(), own));
  link.receiveData(all);
}

void TrainerGroup::broadcast(std::span<std::byte> bytes, int from) {
  while (size > 1 && !bytes.empty()) {
    std::span piece =
        bytes.first(std::min(std::ssize(bytes), kMostPayloadBytes));
    gatherBytes(piece.first(rank == from ? piece.size() : 0), piece);
    bytes = bytes.subspan(piece.size());
  }
}

} // namespace cogway::runtime
