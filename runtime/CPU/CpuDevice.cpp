#include "runtime/CPU/CpuDevice.h"

#include "runtime/ABI/Kernel.h"
#include "runtime/CPU/FlushToZero.h"
#include "runtime/CPU/Host.h"
#include "runtime/CPU/Pages.h"
#include "runtime/CPU/ThreadPool.h"
#include "runtime/Support/Stopwatch.h"

#include <algorithm>
#include <optional>

namespace cogway::runtime {
namespace {

class CpuDevice final : public Device {
public:
  CpuDevice(const schema::Executable &executable, int64_t arenaBytes,
            int threads, Group &group)
      : group(group), arena(arenaBytes, "the model"),
        code(executable.image()->size(), "the kernels"),
        pool(threads, getScratchBytes(executable)) {
    std::byte *image = code.getBytes().data();
    std::ranges::copy(std::as_bytes(asSpan(*executable.image())), image);
    code.makeExecutable();
    for (const schema::Kernel *kernel : *executable.kernels())
      kernels.push_back(
          reinterpret_cast<abi::Kernel>(image + kernel->offset()));
  }

  ~CpuDevice() override { group.abandon(); }

  std::span<std::byte> getArena() override { return arena.getBytes(); }
  int64_t getCapacity() const override {
    return getUsableMemory() / group.getLocalSize();
  }

  void write(int64_t offset, std::span<const std::byte> source) override {
    std::ranges::copy(source, getArena().data() + offset);
  }
  void startRead(int64_t offset, std::span<std::byte> destination) override {
    std::ranges::copy(getArena().subspan(offset, destination.size()),
                      destination.data());
  }
  void wait() override {}

  void begin(const schema::Entry &entry, std::span<KernelTime> times) override {
    profile = times;
    flushToZero.emplace();
  }
  void launch(const Launch &launch) override {
    const schema::Dispatch &dispatch = *launch.dispatch;
    locateBuffers(dispatch, launch.iteration, getArena().data(), buffers);
    std::optional<Stopwatch> stopwatch;
    if (!profile.empty())
      stopwatch.emplace();
    pool.run(
        kernels[dispatch.kernel()],
        {buffers.data(), launch.dimensions.data(), dispatch.scalars()->data()});
    if (stopwatch)
      profile[dispatch.kernel()].add(stopwatch->getSeconds());
  }
  void start(const Collective &collective) override { group.start(collective); }
  void awaitCollective() override { group.wait(); }
  void finish() override { flushToZero.reset(); }

private:
  Group &group;
  Pages arena;
  Pages code;
  std::vector<abi::Kernel> kernels;
  std::span<KernelTime> profile;
  /// Kept between launches only so that its memory is.
  std::vector<void *> buffers;
  std::optional<FlushToZero> flushToZero;
  ThreadPool pool;
};

} // namespace

Executor makeCpuExecutor(const Program &program, int threads, Group &group) {
  checkCpuSupports(*program->executable());
  return {program,
          std::make_unique<CpuDevice>(
              *program->executable(), program->arena_bytes(),
              threads > 0 ? threads : getUsableCores(), group),
          group};
}

} // namespace cogway::runtime
