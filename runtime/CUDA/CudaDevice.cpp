#include "runtime/CUDA/CudaDevice.h"

#include "runtime/CUDA/Collectives.h"
#include "runtime/CUDA/Gpu.h"
#include "runtime/CUDA/Graphs.h"
#include "runtime/CUDA/Modules.h"
#include "runtime/CUDA/Products.h"
#include "runtime/CUDA/Ranges.h"
#include "runtime/CUDA/Transfers.h"
#include "runtime/Collectives/Watchdog.h"
#include "runtime/Memory/Allowances.h"

#include <algorithm>
#include <optional>

namespace cogway::runtime::cuda {
namespace {

/// The device's allocations, in bytes.
struct Sizes {
  explicit Sizes(const Program &program)
      : arena(program->arena_bytes()),
        scratch(getScratchBytes(*program->executable())),
        staging(std::clamp<int64_t>(arena, kMiB, kMostStagingBytes)) {
    // Besides the call's own values, a repeat has its whole and its last chunk.
    int64_t rows = 1;
    for (const schema::Entry *entry : *program->entries())
      for (const schema::Command *command : *entry->commands())
        rows += command->action_as_Repeat() ? 2 : 0;
    table = rows * program->dimensions()->size() * int64_t{sizeof(int64_t)};
  }

  int64_t arena;
  int64_t scratch;
  int64_t staging;
  int64_t table;
};

/// The most pieces that collectives and sends cut an entry point's launches
/// into.
size_t countPieces(const Program &program) {
  size_t most = 1;
  for (const schema::Entry *entry : *program->entries()) {
    size_t pieces = 1;
    for (const schema::Command *command : *entry->commands())
      pieces +=
          command->action_as_Dispatch() || command->action_as_Repeat() ? 0 : 1;
    most = std::max(most, pieces);
  }
  return most;
}

/// The start of a collective, or if there is none a wait, between two launches.
struct Cut {
  size_t launchesBefore;
  std::optional<Collective> collective;
  /// Where its transfers are among those of the call.
  size_t firstTransfer = 0;
};

/// Gathers a call's launches, and at its end hands them to the GPU at once.
class CudaDevice final : public Device {
public:
  CudaDevice(const Program &program, Group &group)
      : program(program), group(group), bounds(program.getBounds()),
        sizes(program), gpu(*program->executable(), group.getLocalRank()),
        stream(gpu.makeStream()), arena(allocateArena()),
        scratch(gpu.allocate(sizes.scratch)), table(gpu.allocate(sizes.table)),
        transfers(gpu, stream.get(), sizes.staging, [this] { synchronize(); }),
        products(loadProducts()), modules(gpu, *program->executable()),
        graphs(
            gpu, stream.get(),
            {[this](const Call &issued, size_t index) { issue(issued, index); },
             [this](const Work &work) { return listAccesses(work); }},
            countPieces(program)) {
    if (sizes.arena > 0)
      gpu.driver.memsetD8Async(arena.get(), 0, sizes.arena, stream.get());
  }

  ~CudaDevice() override {
    gpu.tryMakeCurrent();
    // First, since the stream may be waiting for a rank that is gone.
    collectives.reset();
    gpu.driver.streamSynchronize.unchecked(stream.get());
  }

  std::span<std::byte> getArena() override {
    return {arena.get(), static_cast<size_t>(sizes.arena)};
  }

  int64_t getCapacity() const override {
    gpu.makeCurrent();
    return gpu.getTotalBytes();
  }

  void write(int64_t offset, std::span<const std::byte> source) override {
    gpu.makeCurrent();
    transfers.write(arena.get() + offset, source);
  }

  void startRead(int64_t offset, std::span<std::byte> destination) override {
    gpu.makeCurrent();
    transfers.read(destination, arena.get() + offset);
  }

  void wait() override {
    gpu.makeCurrent();
    ranges.mark("wait", [&] { transfers.wait(); });
  }

  void begin(const schema::Entry &called, Profile *times) override {
    entry = &called;
    profile = times;
    launches.clear();
    cuts.clear();
    cutTransfers.clear();
    dimensionRows.clear();
  }

  void launch(const Launch &launch) override {
    const schema::Kernel &kernel = getKernel(*launch.dispatch);
    launches.push_back(
        {launch.dispatch, launch.iteration, findOrAddRow(launch.dimensions),
         kernel.product() ? chooseBucket(kernel, launch, bounds) : Bucket{}});
  }

  void start(const Collective &collective) override {
    cuts.push_back({launches.size(), collective, cutTransfers.size()});
    std::ranges::copy(collective.transfers, std::back_inserter(cutTransfers));
  }

  void awaitCollective() override {
    cuts.push_back({launches.size(), std::nullopt});
  }

  void finish() override {
    gpu.makeCurrent();
    ranges.mark(entry->name()->c_str(), [&] {
      transfers.write(table.get(), std::as_bytes(std::span(dimensionRows)));
      transfers.flush();
      run(cuts.empty() ? 0 : runThroughCuts(), launches.size());
    });
  }

private:
  void synchronize() {
    if (collectives)
      collectives->synchronize();
    else
      gpu.driver.streamSynchronize(stream.get());
  }

  /// Returns how many launches that has covered.
  size_t runThroughCuts() {
    if (!collectives)
      collectives = std::make_unique<Collectives>(gpu, stream.get(), group);
    // NCCL connects on first use, and a full queue blocks any launch.
    Watchdog watchdog(group, "gradients or weights");
    size_t done = 0;
    for (auto &[launchesBefore, collective, firstTransfer] : cuts) {
      run(std::exchange(done, launchesBefore), launchesBefore);
      if (collective)
        collectives->start(
            {collective->kind, collective->element,
             std::span(cutTransfers)
                 .subspan(firstTransfer, collective->transfers.size())});
      else
        collectives->wait();
    }
    return done;
  }

  /// Hands some consecutive launches to the GPU.
  void run(size_t first, size_t end) {
    if (first == end)
      return;
    call.isTimed = profile != nullptr;
    call.work.assign(&launches[first], launches.data() + end);
    while (call.isTimed && events.size() <= call.work.size())
      events.push_back(gpu.makeEvent(0));
    double start = profile ? profile->getTime() : 0;
    graphs.run(call);
    if (profile)
      addTimes(start);
  }

  Owned<std::byte> allocateArena() const {
    // For a message with the whole need in it.
    gpu.checkFree(sizes.arena + sizes.scratch + sizes.staging + sizes.table);
    return gpu.allocate(sizes.arena);
  }

  /// A program without products runs where cuBLASLt is absent.
  std::optional<Products> loadProducts() const {
    for (const schema::Kernel *kernel : *program->executable()->kernels())
      if (kernel->product())
        return std::make_optional<Products>(gpu, stream.get(), scratch.get());
    return std::nullopt;
  }

  const schema::Kernel &getKernel(const schema::Dispatch &dispatch) const {
    return *program->executable()->kernels()->Get(dispatch.kernel());
  }

  /// Returns where in `dimensionRows` the values start.
  int64_t findOrAddRow(std::span<const int64_t> values) {
    size_t start = 0;
    for (; start < dimensionRows.size(); start += values.size())
      if (std::equal(values.begin(), values.end(), &dimensionRows[start]))
        return static_cast<int64_t>(start);
    dimensionRows.insert(dimensionRows.end(), values.begin(), values.end());
    return static_cast<int64_t>(start);
  }

  void issue(const Call &issued, size_t index) {
    auto recordTime = [&](size_t event) {
      // Without the flag, a captured event would only order the graph's nodes.
      if (issued.isTimed)
        gpu.driver.eventRecordWithFlags(events[event].get(), stream.get(),
                                        kEventRecordExternal);
    };
    if (index == 0)
      recordTime(0);
    const Work &work = issued.work[index];
    const char *name = getKernel(*work.dispatch).name()->c_str();
    try {
      ranges.mark(name, [&] { issue(work); });
    } catch (const Error &error) {
      fail("kernel '{}': {}", name, error.what());
    }
    recordTime(index + 1);
  }

  /// The scratch counts as the byte before the arena. A product's zeroing of
  /// its operands' tails is no write, since no reader depends on what is there.
  std::vector<Access> listAccesses(const Work &work) {
    const schema::Dispatch &dispatch = *work.dispatch;
    const schema::Kernel &kernel = getKernel(dispatch);
    std::vector<Access> accesses;
    for (const schema::Binding *binding : *dispatch.bindings())
      accesses.push_back({binding->offset(),
                          binding->offset() + binding->bytes(),
                          accesses.size() >= dispatch.reads()});
    locateBuffers(dispatch, work.iteration, arena.get(), buffers);
    if (kernel.product()
            ? products->usesWorkspace(kernel, work.bucket.shape, buffers)
            : kernel.scratch_bytes() > 0)
      accesses.push_back({-1, 0, true});
    return accesses;
  }

  void issue(const Work &work) {
    const schema::Dispatch &dispatch = *work.dispatch;
    const schema::Kernel &kernel = getKernel(dispatch);
    locateBuffers(dispatch, work.iteration, arena.get(), buffers);
    auto runStages = [&](std::span<const int32_t> scalars) {
      modules.launch(dispatch.kernel(),
                     {table.get() + work.dimensionRow * sizeof(int64_t),
                      scratch.get(), buffers, scalars},
                     stream.get());
    };
    if (!kernel.product()) {
      runStages(asSpan(*dispatch.scalars()));
      return;
    }
    auto depth = static_cast<int32_t>(work.bucket.shape.depth);
    if (work.bucket.isDepthPadded)
      runStages({&depth, 1});
    products->run(kernel, work.bucket.shape, buffers);
  }

  /// The next call records the same events, so this has to wait.
  void addTimes(double start) {
    transfers.wait();
    for (size_t index = 0; index < call.work.size(); ++index) {
      float milliseconds = 0;
      gpu.driver.eventElapsedTime(&milliseconds, events[index].get(),
                                  events[index + 1].get());
      const Work &work = call.work[index];
      const schema::Kernel &kernel = getKernel(*work.dispatch);
      profile->add(
          *work.dispatch,
          std::span(dimensionRows).subspan(work.dimensionRow, bounds.size()),
          start, milliseconds / 1e3,
          kernel.product() ? 0 : kernel.stages()->Get(0)->blocks());
      start += milliseconds / 1e3;
    }
  }

  const Program program;
  Group &group;
  const std::vector<int64_t> bounds;
  const Sizes sizes;
  const Ranges ranges;
  const Gpu gpu;
  Owned<Stream> stream;
  Owned<std::byte> arena;
  Owned<std::byte> scratch;
  /// `dimensionRows`, as they were for the call that the GPU is running.
  Owned<std::byte> table;
  Transfers transfers;
  std::optional<Products> products;
  Modules modules;
  /// Those before and after each launch of a timed call.
  std::vector<Owned<Event>> events;
  Graphs graphs;
  /// Made by the first collective, so that evaluating needs no NCCL.
  std::unique_ptr<Collectives> collectives;

  const schema::Entry *entry = nullptr;
  Profile *profile = nullptr;
  std::vector<Work> launches;
  std::vector<Cut> cuts;
  std::vector<Transfer> cutTransfers;
  Call call;
  /// The distinct sets of the dimensions' values in `launches`, end to end.
  std::vector<int64_t> dimensionRows;
  std::vector<void *> buffers;
};

} // namespace
} // namespace cogway::runtime::cuda

namespace cogway::runtime {

Executor makeCudaExecutor(const Program &program, Group &group) {
  return {program, std::make_unique<cuda::CudaDevice>(program, group), group};
}

} // namespace cogway::runtime
