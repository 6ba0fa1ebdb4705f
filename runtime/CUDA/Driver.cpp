#include "runtime/CUDA/Driver.h"

#include "runtime/Support/Error.h"

#include <cstdlib>

namespace cogway::runtime::cuda {

/// CUDA 13.0, which cuBLASLt 13 needs.
static constexpr int kOldestVersion = 13000;

static constexpr std::string_view kNoDriver =
    "This program was compiled for an NVIDIA GPU. Install NVIDIA's driver, "
    "release 580 or later, or compile it again with --target host";

std::string findToolkitLibraries() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): only start-up sets a variable
  const char *toolkit = std::getenv("CUDA_HOME");
  return fmt::format("{}/lib64", toolkit ? toolkit : "/usr/local/cuda");
}

DriverVersion::DriverVersion()
    : Library("libcuda.so.1", "COGWAY_LIBCUDA", kNoDriver,
              findToolkitLibraries()) {
  int version = 0;
  Status status = driverGetVersion.unchecked(&version);
  if (status == kErrorStubLibrary)
    fail("libcuda.so.1 is the toolkit's stub, not a driver. {}", kNoDriver);
  driverGetVersion.check(status);
  if (version < kOldestVersion)
    fail("the NVIDIA driver supports CUDA {}.{}, but Cogway needs CUDA 13.0. "
         "Install release 580 or later",
         version / 1000, version % 1000 / 10);
}

std::string DriverVersion::describe(Status status) const {
  const char *name = nullptr;
  const char *text = nullptr;
  if (getErrorName.unchecked(status, &name) != 0 ||
      getErrorString.unchecked(status, &text) != 0)
    return Library::describe(status);
  return fmt::format("{} ({})", text, name);
}

} // namespace cogway::runtime::cuda
