// The part of `cuda.h` that the device uses. `test/cuda/Declarations.cpp`
// checks every line against the real header.

#ifndef COGWAY_RUNTIME_CUDA_DRIVER_H
#define COGWAY_RUNTIME_CUDA_DRIVER_H

#include "runtime/Support/Library.h"

#include <cstddef>
#include <cstdint>
#include <string>

namespace cogway::runtime::cuda {

struct Context;
struct Event;
struct Graph;
struct GraphEdge;
struct GraphExec;
struct GraphNode;
struct KernelFunction;
struct Module;
struct Stream;

/// An address in the GPU's memory, which the host must not follow.
using DevicePointer = std::byte *;

inline constexpr Status kErrorOutOfMemory = 2;
inline constexpr Status kErrorStubLibrary = 34;
inline constexpr Status kErrorNoDevice = 100;
inline constexpr Status kErrorNotReady = 600;

inline constexpr unsigned kStreamNonBlocking = 1;
inline constexpr unsigned kStreamSetCaptureDependencies = 1;
inline constexpr unsigned kEventDisableTiming = 2;
inline constexpr unsigned kEventRecordExternal = 1;

enum class DeviceAttribute : unsigned {
  ComputeCapabilityMajor = 75,
  ComputeCapabilityMinor = 76,
  MaxSharedMemoryPerBlockOptIn = 97,
};
enum class FunctionAttribute : unsigned { MaxDynamicSharedBytes = 8 };
enum class JitOption : unsigned { ErrorLog = 5, ErrorLogBytes = 6 };
enum class CaptureMode : unsigned { Relaxed = 2 };
enum class CaptureStatus : unsigned {};

/// The toolkit's installers do not all tell the dynamic loader about this
/// folder.
std::string findToolkitLibraries();

/// What it takes to tell that the driver is too old to have the rest.
struct DriverVersion : Library {
  /// Fails if there is no driver, or only an old one.
  DriverVersion();

  Function<"cuDriverGetVersion", Status(int *)> driverGetVersion{this};
  Function<"cuGetErrorName", Status(Status, const char **)> getErrorName{this};
  Function<"cuGetErrorString", Status(Status, const char **)> getErrorString{
      this};

  std::string describe(Status status) const final;
};

struct Driver : DriverVersion {
  // clang-format off
  Function<"cuInit", Status(unsigned)> init{this};
  Function<"cuDeviceGetCount", Status(int *)> deviceGetCount{this};
  Function<"cuDeviceGet", Status(int *, int)> deviceGet{this};
  Function<"cuDeviceGetName", Status(char *, int, int)> deviceGetName{this};
  Function<"cuDeviceGetAttribute", Status(int *, DeviceAttribute, int)>
      deviceGetAttribute{this};
  Function<"cuDevicePrimaryCtxRetain", Status(Context **, int)>
      devicePrimaryCtxRetain{this};
  Function<"cuDevicePrimaryCtxRelease_v2", Status(int)>
      devicePrimaryCtxRelease{this};
  Function<"cuCtxSetCurrent", Status(Context *)> ctxSetCurrent{this};

  Function<"cuMemGetInfo_v2", Status(size_t *, size_t *)> memGetInfo{this};
  Function<"cuMemAlloc_v2", Status(DevicePointer *, size_t)> memAlloc{this};
  Function<"cuMemFree_v2", Status(DevicePointer)> memFree{this};
  Function<"cuMemHostAlloc", Status(void **, size_t, unsigned)>
      memHostAlloc{this};
  Function<"cuMemFreeHost", Status(void *)> memFreeHost{this};
  Function<"cuMemsetD8Async",
           Status(DevicePointer, unsigned char, size_t, Stream *)>
      memsetD8Async{this};
  Function<"cuMemcpyHtoDAsync_v2",
           Status(DevicePointer, const void *, size_t, Stream *)>
      memcpyHtoDAsync{this};
  Function<"cuMemcpyDtoHAsync_v2",
           Status(void *, DevicePointer, size_t, Stream *)>
      memcpyDtoHAsync{this};
  Function<"cuMemcpyDtoDAsync_v2",
           Status(DevicePointer, DevicePointer, size_t, Stream *)>
      memcpyDtoDAsync{this};

  Function<"cuStreamCreate", Status(Stream **, unsigned)> streamCreate{this};
  Function<"cuStreamCreateWithPriority", Status(Stream **, unsigned, int)>
      streamCreateWithPriority{this};
  Function<"cuStreamQuery", Status(Stream *)> streamQuery{this};
  Function<"cuStreamDestroy_v2", Status(Stream *)> streamDestroy{this};
  Function<"cuStreamSynchronize", Status(Stream *)> streamSynchronize{this};
  Function<"cuStreamWaitEvent", Status(Stream *, Event *, unsigned)>
      streamWaitEvent{this};
  Function<"cuEventCreate", Status(Event **, unsigned)> eventCreate{this};
  Function<"cuEventDestroy_v2", Status(Event *)> eventDestroy{this};
  Function<"cuEventRecord", Status(Event *, Stream *)> eventRecord{this};
  Function<"cuEventRecordWithFlags", Status(Event *, Stream *, unsigned)>
      eventRecordWithFlags{this};
  Function<"cuEventElapsedTime_v2", Status(float *, Event *, Event *)>
      eventElapsedTime{this};

  Function<"cuModuleLoadDataEx",
           Status(Module **, const void *, unsigned, JitOption *, void **)>
      moduleLoadDataEx{this};
  Function<"cuModuleUnload", Status(Module *)> moduleUnload{this};
  Function<"cuModuleGetFunction",
           Status(KernelFunction **, Module *, const char *)>
      moduleGetFunction{this};
  Function<"cuFuncSetAttribute",
           Status(KernelFunction *, FunctionAttribute, int)>
      funcSetAttribute{this};
  Function<"cuLaunchKernel",
           Status(KernelFunction *, unsigned, unsigned, unsigned, unsigned,
                  unsigned, unsigned, unsigned, Stream *, void **, void **)>
      launchKernel{this};

  Function<"cuStreamBeginCapture_v2", Status(Stream *, CaptureMode)>
      streamBeginCapture{this};
  Function<"cuStreamGetCaptureInfo_v3",
           Status(Stream *, CaptureStatus *, uint64_t *, Graph **,
                  GraphNode *const **, const GraphEdge **, size_t *)>
      streamGetCaptureInfo{this};
  Function<"cuStreamUpdateCaptureDependencies_v2",
           Status(Stream *, GraphNode **, const GraphEdge *, size_t, unsigned)>
      streamUpdateCaptureDependencies{this};
  Function<"cuStreamEndCapture", Status(Stream *, Graph **)>
      streamEndCapture{this};
  Function<"cuGraphDestroy", Status(Graph *)> graphDestroy{this};
  Function<"cuGraphInstantiateWithFlags",
           Status(GraphExec **, Graph *, unsigned long long)>
      graphInstantiate{this};
  Function<"cuGraphExecDestroy", Status(GraphExec *)> graphExecDestroy{this};
  Function<"cuGraphLaunch", Status(GraphExec *, Stream *)> graphLaunch{this};
  // clang-format on
};

} // namespace cogway::runtime::cuda

#endif // COGWAY_RUNTIME_CUDA_DRIVER_H
