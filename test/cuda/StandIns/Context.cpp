// The driver's start-up, device, context and error functions.

#include "test/cuda/StandIns/Machine.h"

#include <bit>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <mutex>

// No test changes the environment while the device has threads.
// NOLINTBEGIN(concurrency-mt-unsafe)

namespace cogway::standin {
namespace {

std::mutex mutex;
bool isInitialised = false;
int retains = 0;
/// Each life of the primary context has its own handle, so a stale one shows.
uintptr_t primaryContext = 1;
thread_local uintptr_t currentContext = 0;
thread_local std::string lastCause;

CUresult guardDevice(CUdevice device, const std::function<void()> &body) {
  return static_cast<CUresult>(guard([&] {
    require(isInitialised, CUDA_ERROR_NOT_INITIALIZED, "cuInit has not run");
    require(device >= 0 && device < getSetting("GPUS", 1),
            CUDA_ERROR_INVALID_DEVICE, "there is no GPU {}", device);
    body();
  }));
}

void writeCounters(const Counters &counters) {
  const char *path = std::getenv("COGWAY_EMULATED_COUNTERS");
  if (!path)
    return;
  std::ofstream(path) << fmt::format(
      R"({{"host_waits": {}, "graph_captures": {}, "graph_replays": {}, )"
      R"("launches": {}, "products": {}, "multiply_adds": {}, )"
      R"("heuristics": {}, "allocations": {}, "errors": {}, "leaks": {}}})"
      "\n",
      counters.hostWaits, counters.graphCaptures, counters.graphReplays,
      counters.launches, counters.products, counters.multiplyAdds,
      counters.heuristics, counters.allocations, counters.errors,
      counters.leaks);
}

void destroyContext() {
  Machine &machine = getMachine();
  machine.counters.leaks +=
      std::ssize(machine.objects) + std::ssize(machine.allocations);
  machine.objects.clear();
  freeAllMemory();
  machine.fault.clear();
  ++primaryContext;
  writeCounters(machine.counters);
}

} // namespace

Machine &getMachine() {
  static Machine machine;
  return machine;
}

Counters getCounters() {
  std::scoped_lock lock(mutex);
  return getMachine().counters;
}

int guard(const std::function<void()> &body) {
  std::scoped_lock lock(mutex);
  try {
    body();
    return 0;
  } catch (const Violation &violation) {
    ++getMachine().counters.errors;
    lastCause = violation.what();
    return violation.status;
  }
}

const char *getLastCause() { return lastCause.c_str(); }

bool hasCurrentContext() {
  return retains > 0 && currentContext == primaryContext;
}

CUresult guardInContext(const std::function<void()> &body) {
  return guardDevice(0, [&] {
    require(hasCurrentContext(), CUDA_ERROR_INVALID_CONTEXT,
            "this thread has no current context");
    const std::string &fault = getMachine().fault;
    require(fault.empty(), CUDA_ERROR_LAUNCH_FAILED, "{}", fault);
    body();
  });
}

int64_t getSetting(const char *name, int64_t otherwise) {
  const char *text =
      std::getenv(fmt::format("COGWAY_EMULATED_{}", name).c_str());
  return text ? std::strtoll(text, nullptr, 10) : otherwise;
}

int getComputeCapability() { return static_cast<int>(getSetting("SM", 90)); }

int getMaxSharedBytes() {
  switch (getComputeCapability()) {
  case 80:
  case 87:
    return 163 << 10;
  case 90:
  case 100:
    return 227 << 10;
  default:
    return 99 << 10;
  }
}

} // namespace cogway::standin

// NOLINTEND(concurrency-mt-unsafe)

using namespace cogway::standin;

CUresult cuDriverGetVersion(int *driverVersion) {
  *driverVersion = static_cast<int>(getSetting("DRIVER", CUDA_VERSION));
  return *driverVersion > 0 ? CUDA_SUCCESS : CUDA_ERROR_STUB_LIBRARY;
}

CUresult cuGetErrorName(CUresult error, const char **pStr) {
#define NAME(status)                                                           \
  {                                                                            \
    status, #status                                                            \
  }
  static const std::map<CUresult, const char *> kNames{
      NAME(CUDA_ERROR_ILLEGAL_STATE),
      NAME(CUDA_ERROR_INVALID_CONTEXT),
      NAME(CUDA_ERROR_INVALID_DEVICE),
      NAME(CUDA_ERROR_INVALID_HANDLE),
      NAME(CUDA_ERROR_INVALID_PTX),
      NAME(CUDA_ERROR_INVALID_VALUE),
      NAME(CUDA_ERROR_LAUNCH_FAILED),
      NAME(CUDA_ERROR_NOT_FOUND),
      NAME(CUDA_ERROR_NOT_INITIALIZED),
      NAME(CUDA_ERROR_NOT_READY),
      NAME(CUDA_ERROR_NOT_SUPPORTED),
      NAME(CUDA_ERROR_NO_DEVICE),
      NAME(CUDA_ERROR_OUT_OF_MEMORY),
      NAME(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED),
      NAME(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED),
      NAME(CUDA_ERROR_UNSUPPORTED_PTX_VERSION)};
#undef NAME
  auto found = kNames.find(error);
  *pStr = found == kNames.end() ? nullptr : found->second;
  return *pStr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/// Says which rule was broken, which is more use than the error's fixed text.
CUresult cuGetErrorString(CUresult error, const char **pStr) {
  *pStr = getLastCause();
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags) {
  return static_cast<CUresult>(guard([&] {
    require(flags == 0, CUDA_ERROR_INVALID_VALUE, "the flags must be 0");
    require(getSetting("GPUS", 1) > 0, CUDA_ERROR_NO_DEVICE, "there is no GPU");
    isInitialised = true;
  }));
}

CUresult cuDeviceGetCount(int *count) {
  return guardDevice(0,
                     [&] { *count = static_cast<int>(getSetting("GPUS", 1)); });
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  return guardDevice(ordinal, [&] { *device = ordinal; });
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev) {
  return guardDevice(dev, [&] { std::snprintf(name, len, "Emulated GPU"); });
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib,
                              CUdevice dev) {
  return guardDevice(dev, [&] {
    const std::map<CUdevice_attribute, int> values{
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
         getComputeCapability() / 10},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
         getComputeCapability() % 10},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
         getMaxSharedBytes()}};
    require(values.contains(attrib), CUDA_ERROR_NOT_SUPPORTED,
            "device attribute {} is not emulated", static_cast<int>(attrib));
    *pi = values.at(attrib);
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev) {
  return guardDevice(dev, [&] {
    require(retains++ == 0 || dev == getMachine().device,
            CUDA_ERROR_NOT_SUPPORTED,
            "a process can use only one emulated GPU");
    getMachine().device = dev;
    *pctx = std::bit_cast<CUcontext>(primaryContext);
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev) {
  return guardDevice(dev, [&] {
    require(retains > 0, CUDA_ERROR_INVALID_CONTEXT,
            "the primary context is not retained");
    if (--retains == 0)
      destroyContext();
  });
}

CUresult cuCtxSetCurrent(CUcontext ctx) {
  return guardDevice(0, [&] {
    auto handle = reinterpret_cast<uintptr_t>(ctx);
    require(!ctx || (retains > 0 && handle == primaryContext),
            CUDA_ERROR_INVALID_CONTEXT, "the context is not live");
    currentContext = handle;
  });
}
