#include "runtime/CPU/CpuDevice.h"

#include "runtime/ABI/Kernel.h"
#include "runtime/CPU/FlushToZero.h"
#include "runtime/CPU/Host.h"
#include "runtime/CPU/Pages.h"
#include "runtime/CPU/ThreadPool.h"

#include <algorithm>
#include <optional>

namespace cogway::runtime {
namespace {

int64_t getScratchBytes(const schema::Executable &executable) {
  int64_t bytes = 0;
  for (const schema::Kernel *kernel : *executable.kernels())
    bytes = std::max(bytes, kernel->scratch_bytes());
  return bytes;
}

class CpuDevice final : public Device {
public:
  CpuDevice(const schema::Executable &executable, int64_t arenaBytes,
            int threads)
      : arena(arenaBytes, "the model"),
        code(executable.image()->size(), "the kernels"),
        pool(threads, getScratchBytes(executable)) {
    std::byte *image = code.getBytes().data();
    std::ranges::copy(std::as_bytes(asSpan(*executable.image())), image);
    code.makeExecutable();
    for (const schema::Kernel *kernel : *executable.kernels())
      kernels.push_back(
          reinterpret_cast<abi::Kernel>(image + kernel->offset()));
  }

  std::span<std::byte> getArena() override { return arena.getBytes(); }
  int64_t getCapacity() const override { return getUsableMemory(); }

  void write(int64_t offset, std::span<const std::byte> source) override {
    std::ranges::copy(source, getArena().data() + offset);
  }
  void read(int64_t offset, std::span<std::byte> destination) override {
    std::ranges::copy(getArena().subspan(offset, destination.size()),
                      destination.data());
  }

  void begin() override { flushToZero.emplace(); }
  void launch(const Launch &launch) override {
    pool.run(kernels[launch.kernel], launch);
  }
  void finish() override { flushToZero.reset(); }

private:
  Pages arena;
  Pages code;
  std::vector<abi::Kernel> kernels;
  std::optional<FlushToZero> flushToZero;
  ThreadPool pool;
};

} // namespace

Executor makeCpuExecutor(const Program &program, int threads) {
  checkCpuSupports(*program->executable());
  return {program, std::make_unique<CpuDevice>(
                       *program->executable(), program->arena_bytes(),
                       threads > 0 ? threads : getUsableCores())};
}

} // namespace cogway::runtime
