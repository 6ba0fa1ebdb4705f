#include "runtime/CPU/CpuDevice.h"

#include "runtime/ABI/Kernel.h"
#include "runtime/CPU/Ceilings.h"
#include "runtime/CPU/FlushToZero.h"
#include "runtime/CPU/Host.h"
#include "runtime/CPU/Pages.h"
#include "runtime/CPU/Wave.h"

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
    // What a call that failed may have left.
    wave.clear();
    flushToZero.emplace();
  }
  void launch(const Launch &launch) override {
    if (!wave.admits(launch))
      runWave();
    wave.add(launch, kernels[launch.dispatch->kernel()], getArena().data());
  }
  void start(const Collective &collective) override {
    runWave();
    group.start(collective);
  }
  void awaitCollective() override {
    runWave();
    group.wait();
  }
  void finish() override {
    runWave();
    flushToZero.reset();
  }

private:
  void runWave() {
    if (profile)
      timeWave();
    else
      pool.run(wave.getTasks());
    wave.clear();
  }

  /// Each launch runs alone, so that it has a time of its own.
  void timeWave() {
    std::span<ThreadPool::Task> tasks = wave.getTasks();
    for (size_t index = 0; index < tasks.size(); ++index) {
      double start = profile->getTime();
      pool.run(tasks.subspan(index, 1));
      double seconds = profile->getTime() - start;
      Launch launch = wave.getLaunch(index);
      profile->add(*launch.dispatch, launch.dimensions, start, seconds,
                   pool.countWorkgroups(tasks[index], Profile::kManyCores));
    }
    profile->endWave();
  }

  const schema::Executable &executable;
  int threads;
  Group &group;
  Pages arena;
  Pages code;
  std::vector<abi::Kernel> kernels;
  Profile *profile = nullptr;
  Wave wave;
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
