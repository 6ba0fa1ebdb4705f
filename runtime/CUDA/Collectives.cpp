#include "runtime/CUDA/Collectives.h"

#include "runtime/ABI/Exchange.h"
#include "runtime/Collectives/Watchdog.h"
#include "runtime/Program/Program.h"
#include "runtime/Support/Stopwatch.h"

#include <utility>

namespace cogway::runtime::cuda {

Nccl::Nccl()
    : Library("libnccl.so.2", "COGWAY_LIBNCCL",
              "Several GPUs need NCCL, which comes with `pip install "
              "nvidia-nccl-cu13`. Add its folder to LD_LIBRARY_PATH, or name "
              "the file in COGWAY_LIBNCCL",
              findToolkitLibraries()) {}

std::string Nccl::describe(Status status) const {
  std::string cause = getLastError.unchecked(nullptr);
  return getErrorString.unchecked(status) + (cause.empty() ? "" : ": " + cause);
}

static Nccl &load(std::optional<Nccl> &library, Group &group) {
  Nccl *loaded = nullptr;
  group.together([&] { loaded = &library.emplace(); });
  return *loaded;
}

Collectives::Collectives(const Gpu &gpu, Stream *kernels, Group &group)
    : gpu(gpu), kernels(kernels), group(group), nccl(load(library, group)),
      stream(gpu.makeUrgentStream()),
      ready(gpu.makeEvent(kEventDisableTiming)) {
  UniqueId id{};
  group.together([&] {
    if (group.isChief())
      nccl.getUniqueId(&id);
  });
  id = group.follow(id);
  group.together([&] {
    Watchdog watchdog(group, "NCCL to connect");
    nccl.commInitRank(&communicator, group.getSize(), id, group.getRank());
  });
}

Collectives::~Collectives() {
  if (!isQuiet) {
    abort();
  } else if (communicator) {
    Watchdog watchdog(group, "NCCL to finish");
    nccl.commDestroy.unchecked(communicator);
  }
}

void Collectives::abort() {
  Watchdog watchdog(group, "NCCL to stop");
  if (communicator)
    nccl.commAbort.unchecked(std::exchange(communicator, nullptr));
}

static NcclType getType(schema::Element element) {
  switch (element) {
  case schema::Element::F32:
    return NcclType::F32;
  case schema::Element::BF16:
    return NcclType::BF16;
  case schema::Element::F16:
    return NcclType::F16;
  default:
    return NcclType::I32;
  }
}

void Collectives::add(const Collective &collective, const Transfer &transfer) {
  using Kind = schema::CollectiveKind;
  NcclType type = getType(collective.element);
  auto [source, destination, part, whole] = transfer;
  if (collective.kind == Kind::AllReduce)
    return nccl.allReduce(source, destination, whole, type, NcclOp::Sum,
                          communicator, stream.get());
  bool reduces = collective.kind == Kind::ReduceScatter;
  bool isEven = part * group.getSize() == whole;
  if (isEven && reduces)
    return nccl.reduceScatter(source, destination, part, type, NcclOp::Sum,
                              communicator, stream.get());
  if (isEven)
    return nccl.allGather(source, destination, part, type, communicator,
                          stream.get());

  // Those two take only equal parts.
  for (int owner = 0; owner < group.getSize(); ++owner) {
    int64_t count = abi::countOwned(whole, part, owner);
    int64_t offset = owner * part * getElementBytes(collective.element);
    if (count > 0 && reduces)
      nccl.reduce(source + offset, destination, count, type, NcclOp::Sum, owner,
                  communicator, stream.get());
    else if (count > 0)
      nccl.broadcast(source, destination + offset, count, type, owner,
                     communicator, stream.get());
  }
}

void Collectives::addGroup(const Collective &collective) {
  nccl.groupStart();
  try {
    for (const Transfer &transfer : collective.transfers)
      add(collective, transfer);
  } catch (const Error &) {
    nccl.groupEnd.unchecked();
    throw;
  }
  // Only now is anything on the stream.
  nccl.groupEnd();
}

void Collectives::start(const Collective &collective) {
  isQuiet = false;
  // A wait is for the record before it, so one event serves every start.
  gpu.driver.eventRecord(ready.get(), kernels);
  gpu.driver.streamWaitEvent(stream.get(), ready.get(), 0);
  // Some releases limit a group's calls, and a transfer may take one for each
  // rank.
  constexpr int kMostCalls = 2048;
  size_t most = std::max(kMostCalls / group.getSize(), 1);
  for (std::span<const Transfer> rest = collective.transfers; !rest.empty();) {
    size_t count = std::min(most, rest.size());
    addGroup({collective.kind, collective.element, rest.first(count)});
    rest = rest.subspan(count);
  }
  if (spare.empty())
    spare.push_back(gpu.makeEvent(kEventDisableTiming));
  arrivals.push_back(std::move(spare.back()));
  spare.pop_back();
  gpu.driver.eventRecord(arrivals.back().get(), stream.get());
}

void Collectives::wait() {
  gpu.driver.streamWaitEvent(kernels, arrivals.front().get(), 0);
  spare.push_back(std::move(arrivals.front()));
  arrivals.pop_front();
}

void Collectives::synchronize() {
  Stopwatch stopwatch;
  Status status = 0;
  while ((status = gpu.driver.streamQuery.unchecked(kernels)) ==
         kErrorNotReady) {
    Status fault = 0;
    nccl.commGetAsyncError(communicator, &fault);
    if (fault != 0) {
      std::string cause = nccl.describe(fault);
      abort();
      fail("rank {} has lost the others: {}", group.getRank(), cause);
    }
    if (stopwatch.getSeconds() > group.getTimeout()) {
      abort();
      throw Error(group.describeSilence("gradients or weights"));
    }
    std::this_thread::yield();
  }
  gpu.driver.streamQuery.check(status);
  isQuiet = arrivals.empty();
}

} // namespace cogway::runtime::cuda
