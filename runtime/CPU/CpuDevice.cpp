#include "runtime/CPU/CpuDevice.h"

#include "runtime/ABI/Kernel.h"
#include "runtime/CPU/Ceilings.h"
#include "runtime/CPU/FlushToZero.h"
#include "runtime/CPU/Host.h"
#include "runtime/CPU/Pages.h"
#include "runtime/CPU/ThreadPool.h"

#include <algorithm>
#include <optional>

namespace cogway::runtime {
namespace {

class CpuDevice final : public Device {
public:
  CpuDevice(const schema::Executable &executable, int64_t arenaBytes,
            int threads, Group &group)
      : executable(executable), threads(threads), group(group),
        arena(arenaBytes, "the model"),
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
  Ceilings measureCeilings() const override {
    return measureCpuCeilings(findVectorUnit(executable), threads);
  }

  void write(int64_t offset, std::span<const std::byte> source) override {
    std::ranges::copy(source, getArena().data() + offset);
  }
  void startRead(int64_t offset, std::span<std::byte> destination) override {
    std::ranges::copy(getArena().subspan(offset, destination.size()),
                      destination.data());
  }
  void wait() override {}

  void begin(const schema::Entry &entry, Profile *times) override {
    profile = times;
    flushToZero.emplace();
  }
  void launch(const Launch &launch) override {
    const schema::Dispatch &dispatch = *launch.dispatch;
    locateBuffers(dispatch, launch.iteration, getArena().data(), buffers);
    abi::Kernel kernel = kernels[dispatch.kernel()];
    ThreadPool::Arguments arguments{buffers.data(), launch.dimensions.data(),
                                    dispatch.scalars()->data()};
    if (!profile)
      return pool.run(kernel, arguments);
    double start = profile->getTime();
    pool.run(kernel, arguments);
    double seconds = profile->getTime() - start;
    profile->add(dispatch, launch.dimensions, start, seconds,
                 pool.countWorkgroups(kernel, arguments, Profile::kManyCores));
  }
  void start(const Collective &collective) override { group.start(collective); }
  void awaitCollective() override { group.wait(); }
  void finish() override { flushToZero.reset(); }

private:
  const schema::Executable &executable;
  int threads;
  Group &group;
  Pages arena;
  Pages code;
  std::vector<abi::Kernel> kernels;
  Profile *profile = nullptr;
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
