#include "runtime/Collectives/MpiGroup.h"

#include "runtime/ABI/Exchange.h"
#include "runtime/CPU/Pages.h"
#include "runtime/Collectives/Requests.h"
#include "runtime/Collectives/Watchdog.h"
#include "runtime/Memory/Allowances.h"
#include "runtime/Program/Program.h"
#include "runtime/Support/Text.h"

#include <sched.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cstdlib>
#include <cstring>

namespace cogway::runtime::mpi {
namespace {

/// Cutting a collective into pieces bounds MPI's own buffers, and lets a slow
/// link show that it is alive.
constexpr int64_t kPieceBytes = kMpiStagingBytes / Requests::kMostActive;

/// MPI has no such type. Each sum is rounded to the nearest even, as a kernel's
/// is.
void addBf16(void *from, void *to, int *count, Datatype *) {
  auto widen = [](uint16_t bits) {
    return std::bit_cast<float>(uint32_t{bits} << 16);
  };
  auto *addends = static_cast<const uint16_t *>(from);
  auto *sums = static_cast<uint16_t *>(to);
  for (int index = 0, end = *count; index < end; ++index) {
    // A NaN's low half is zero here, so it stays a NaN.
    auto bits =
        std::bit_cast<uint32_t>(widen(addends[index]) + widen(sums[index]));
    sums[index] = (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
  }
}

/// Where a rank runs.
struct Seat {
  std::array<char, 256> machine;
  cpu_set_t cores;
};

class MpiGroup final : public Group {
public:
  explicit MpiGroup(double seconds) {
    timeout = seconds;
    // Left alone, Open MPI reduces to one rank and broadcasts from there. A
    // ring sends least. No other thread has started yet.
    // NOLINTBEGIN(concurrency-mt-unsafe)
    setenv("OMPI_MCA_coll_libnbc_iallreduce_algorithm", "ring", 0);
    setenv("OMPI_MCA_coll_libnbc_iallgather_algorithm", "recursive_doubling",
           0);
    // NOLINTEND(concurrency-mt-unsafe)
    {
      Watchdog watchdog(*this, "the other ranks to start");
      int provided = 0;
      mpi.initThread(nullptr, nullptr, kThreadSerialized, &provided);
      if (provided < kThreadSerialized)
        fail("this Open MPI was built without support for threads");
    }
    mpi.setErrorHandler(mpi.world, mpi.errorsReturn);
    mpi.commRank(mpi.world, &rank);
    mpi.commSize(mpi.world, &size);
    mpi.opCreate(addBf16, /*commutes=*/1, &bf16Sum);
    findNeighbours();
  }

  /// Leaves in order, which takes all ranks.
  void finish() {
    if (requests.isBroken())
      return;
    gather('\0');
    Watchdog watchdog(*this, "the other ranks to finish");
    mpi.finalize();
  }

  void start(const Collective &collective) override {
    using Kind = schema::CollectiveKind;
    int64_t bytes = getElementBytes(collective.element);
    Sum sum{mpi.f32, mpi.sum, bytes};
    if (collective.element == schema::Element::BF16)
      sum = {mpi.bits16, bf16Sum, bytes};
    else if (collective.element != schema::Element::F32 &&
             collective.kind != Kind::AllGather)
      fail("ranks can add only f32 and bf16");
    for (const Transfer &transfer : collective.transfers) {
      if (collective.kind == Kind::AllReduce)
        addAllReduce(transfer, sum);
      else if (collective.kind == Kind::ReduceScatter)
        addReduceScatter(transfer, sum);
      else
        addAllGather(transfer, bytes);
    }
    ends.push_back(requests.getCount());
  }

  void wait() override {
    waitFor(ends.front(), "gradients or weights");
    ends.pop_front();
  }

  void abandon() noexcept override { requests.abandon(); }

  void broadcast(std::span<std::byte> bytes, int from) override {
    run([&](int64_t, Request *request) {
      mpi.broadcast(bytes.data(), narrow(std::ssize(bytes)), mpi.bits8, from,
                    mpi.world, request);
    });
  }

  void send(std::span<std::byte> bytes, int from, int to) override {
    if (from == to || (rank != from && rank != to))
      return;
    run([&](int64_t, Request *request) {
      int count = narrow(std::ssize(bytes));
      if (rank == from)
        mpi.send(bytes.data(), count, mpi.bits8, to, 0, mpi.world, request);
      else
        mpi.receive(bytes.data(), count, mpi.bits8, from, 0, mpi.world,
                    request);
    });
  }

private:
  /// How to add one type of element.
  struct Sum {
    Datatype type;
    Op op;
    int64_t bytes;
  };

  static int narrow(int64_t count) {
    if (count > INT32_MAX)
      fail("MPI cannot count {} items", count);
    return static_cast<int>(count);
  }

  void gatherBytes(std::span<const std::byte> own,
                   std::span<std::byte> all) override {
    run([&](int64_t, Request *request) {
      int count = narrow(std::ssize(own));
      mpi.allGather(own.data(), count, mpi.bits8, all.data(), count, mpi.bits8,
                    mpi.world, request);
    });
  }

  void run(Requests::Call call) {
    requests.add(std::move(call));
    waitFor(requests.getCount(), "the other ranks");
  }

  void waitFor(int64_t count, std::string_view what) {
    if (!atPlace(fmt::format("rank {} has lost the others", rank),
                 [&] { return requests.waitFor(count, timeout); }))
      throw Error(describeSilence(what));
  }

  /// The ring does not work in place, so each piece is sent from a copy.
  void addAllReduce(const Transfer &transfer, Sum sum) {
    int64_t most = kPieceBytes / sum.bytes;
    for (int64_t first = 0; first < transfer.whole; first += most)
      requests.add([=, this](int64_t slot, Request *request) {
        int64_t count = std::min(most, transfer.whole - first);
        std::byte *piece = transfer.destination + first * sum.bytes;
        std::byte *copy = staging.getBytes().data() + slot * kPieceBytes;
        std::memcpy(copy, piece, count * sum.bytes);
        mpi.allReduce(copy, piece, narrow(count), sum.type, sum.op, mpi.world,
                      request);
      });
  }

  /// One reduction for each owner, since Open MPI's own passes all through rank
  /// 0.
  void addReduceScatter(const Transfer &transfer, Sum sum) {
    int64_t most = kPieceBytes / 2 / sum.bytes;
    for (int64_t first = 0; first < transfer.part; first += most)
      for (int owner = 0; owner < size; ++owner)
        if (int64_t count = std::min(
                most,
                abi::countOwned(transfer.whole, transfer.part, owner) - first);
            count > 0)
          requests.add([=, this](int64_t, Request *request) {
            mpi.reduce(transfer.source +
                           (owner * transfer.part + first) * sum.bytes,
                       transfer.destination + first * sum.bytes, narrow(count),
                       sum.type, sum.op, owner, mpi.world, request);
          });
  }

  void addAllGather(const Transfer &transfer, int64_t bytes) {
    int64_t most = kPieceBytes / bytes;
    Datatype type = bytes == 2 ? mpi.bits16 : mpi.f32;
    for (int64_t first = 0; first < transfer.part; first += most)
      requests.add([=, this](int64_t slot, Request *request) {
        // They must last as long as the call.
        auto &[counts, starts] = layouts[slot];
        counts.resize(size);
        starts.resize(size);
        for (int owner = 0; owner < size; ++owner) {
          int64_t owned = abi::countOwned(transfer.whole, transfer.part, owner);
          counts[owner] = narrow(std::clamp<int64_t>(owned - first, 0, most));
          starts[owner] = narrow(owner * transfer.part);
        }
        mpi.allGatherUneven(transfer.source + first * bytes, counts[rank], type,
                            transfer.destination + first * bytes, counts.data(),
                            starts.data(), type, mpi.world, request);
      });
  }

  void findNeighbours() {
    Seat own{};
    gethostname(own.machine.data(), own.machine.size() - 1);
    sched_getaffinity(0, sizeof own.cores, &own.cores);
    localSize = coreSharers = 0;
    int other = 0;
    for (Seat &seat : gather(own)) {
      if (other++ == rank)
        localRank = localSize;
      if (seat.machine != own.machine)
        continue;
      ++localSize;
      CPU_AND(&seat.cores, &seat.cores, &own.cores);
      coreSharers += CPU_COUNT(&seat.cores) > 0 ? 1 : 0;
    }
    coreSharers = std::max(coreSharers, 1);
  }

  const Mpi mpi;
  Op bf16Sum = nullptr;
  Pages staging{kMpiStagingBytes, "MPI"};
  std::array<std::pair<std::vector<int>, std::vector<int>>,
             Requests::kMostActive>
      layouts;
  /// For each collective under way, the requests up to its last.
  std::deque<int64_t> ends;
  Requests requests{mpi};
};

} // namespace
} // namespace cogway::runtime::mpi

namespace cogway::runtime {

int runAsRank(double timeout, const std::function<int(Group &)> &body) {
  mpi::MpiGroup group(timeout);
  if (!group.isChief())
    silenceOutput();
  int status = 1;
  try {
    status = body(group);
  } catch (const SharedError &error) {
    // Before any rank ends, since a launcher then kills the others.
    note("error: {}", error.what());
  }
  group.finish();
  return status;
}

} // namespace cogway::runtime
