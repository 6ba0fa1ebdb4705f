#include "runtime/CUDA/Gpu.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"

#include <algorithm>
#include <array>

namespace cogway::runtime::cuda {
namespace {

struct MemoryInfo {
  int64_t free;
  int64_t total;
};

MemoryInfo getMemoryInfo(const Driver &driver) {
  size_t free = 0;
  size_t total = 0;
  driver.memGetInfo(&free, &total);
  return {static_cast<int64_t>(free), static_cast<int64_t>(total)};
}

/// The newest target whose programs run on a GPU of that compute capability.
std::string_view getBestTarget(int capability) {
  if (capability >= 90)
    return "cuda:sm_90";
  return capability >= 80 ? "cuda:sm_80" : "host";
}

} // namespace

Gpu::Gpu(const schema::Executable &executable, int localRank) {
  Status status = driver.init.unchecked(0);
  if (status == kErrorNoDevice)
    fail(
        "this program was compiled for {}, but the NVIDIA driver finds no GPU. "
        "Check nvidia-smi and CUDA_VISIBLE_DEVICES, or compile it again with "
        "--target host",
        executable.target()->string_view());
  driver.init.check(status);
  // A launcher may show each rank only its own. NCCL refuses two on one.
  int count = 0;
  driver.deviceGetCount(&count);
  driver.deviceGet(&device, localRank % std::max(count, 1));
  std::array<char, 256> text{};
  driver.deviceGetName(text.data(), text.size() - 1, device);
  name = text.data();
  checkSupports(executable);

  status = driver.devicePrimaryCtxRetain.unchecked(&context, device);
  if (status == kErrorOutOfMemory)
    fail("the {} has no free memory. See in nvidia-smi what is using it", name);
  driver.devicePrimaryCtxRetain.check(status);
  makeCurrent();
}

Gpu::~Gpu() { driver.devicePrimaryCtxRelease.unchecked(device); }

int Gpu::getAttribute(DeviceAttribute attribute) const {
  int value = 0;
  driver.deviceGetAttribute(&value, attribute, device);
  return value;
}

void Gpu::checkSupports(const schema::Executable &executable) const {
  std::string_view target = executable.target()->string_view();
  int capability = 10 * getAttribute(DeviceAttribute::ComputeCapabilityMajor) +
                   getAttribute(DeviceAttribute::ComputeCapabilityMinor);
  if (capability < executable.compute_capability())
    fail("this program was compiled for {}, but the {} is sm_{}. Compile it "
         "again with --target {}",
         target, name, capability, getBestTarget(capability));

  // A higher compute capability does not promise as much shared memory.
  int limit = getAttribute(DeviceAttribute::MaxSharedMemoryPerBlockOptIn);
  for (const schema::Kernel *kernel : *executable.kernels())
    if (kernel->stages())
      for (const schema::Stage *stage : *kernel->stages())
        if (stage->shared_bytes() > limit)
          fail("this program was compiled for {}, and its kernel '{}' needs {} "
               "of shared memory, but the {} has {}",
               target, kernel->name()->string_view(),
               formatBytes(stage->shared_bytes()), name, formatBytes(limit));
}

void Gpu::checkFree(int64_t bytes) const {
  if (bytes > getMemoryInfo(driver).free)
    failForMemory(bytes);
}

void Gpu::failForMemory(int64_t bytes) const {
  MemoryInfo memory = getMemoryInfo(driver);
  fail("this program needs {} of GPU memory, but the {} has {} free, of {}. "
       "Compile with a smaller --memory-budget, --micro-batch-size or "
       "--max-length",
       formatBytes(bytes), name, formatBytes(memory.free),
       formatBytes(memory.total));
}

int64_t Gpu::getTotalBytes() const { return getMemoryInfo(driver).total; }

Owned<std::byte> Gpu::allocate(int64_t bytes) const {
  DevicePointer pointer = nullptr;
  // The driver refuses to allocate nothing.
  Status status =
      driver.memAlloc.unchecked(&pointer, std::max<int64_t>(bytes, 1));
  if (status == kErrorOutOfMemory)
    failForMemory(bytes);
  driver.memAlloc.check(status);
  return {pointer, driver.memFree.unchecked};
}

Owned<Stream> Gpu::makeStream() const {
  return makeOwned(driver.streamCreate, driver.streamDestroy,
                   kStreamNonBlocking);
}

Owned<Stream> Gpu::makeUrgentStream() const {
  // Lower is more urgent, and the driver clamps it to the GPU's range.
  constexpr int kPriority = -100;
  return makeOwned(driver.streamCreateWithPriority, driver.streamDestroy,
                   kStreamNonBlocking, kPriority);
}

Owned<Event> Gpu::makeEvent(unsigned flags) const {
  return makeOwned(driver.eventCreate, driver.eventDestroy, flags);
}

} // namespace cogway::runtime::cuda
