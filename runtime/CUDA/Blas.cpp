#include "runtime/CUDA/Blas.h"

#include <fmt/core.h>

namespace cogway::runtime::cuda {

Blas::Blas()
    : Library("libcublasLt.so.13", "COGWAY_LIBCUBLASLT",
              "It comes with the CUDA 13 toolkit, and with `pip install "
              "'nvidia-cublas==13.*'`. Add its folder to LD_LIBRARY_PATH, or "
              "name the file in COGWAY_LIBCUBLASLT",
              findToolkitLibraries()) {}

std::string Blas::describe(Status status) const {
  return fmt::format("{} ({})", getStatusString.unchecked(status),
                     getStatusName.unchecked(status));
}

} // namespace cogway::runtime::cuda
