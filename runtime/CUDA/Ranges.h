// Names stretches of time for profilers such as Nsight Systems, through NVTX.

#ifndef COGWAY_RUNTIME_CUDA_RANGES_H
#define COGWAY_RUNTIME_CUDA_RANGES_H

#include "runtime/Support/Library.h"

#include <optional>

namespace cogway::runtime::cuda {

/// NVTX is mostly a header, but the toolkit has this library of it too.
struct Nvtx : Library {
  Nvtx();

  Function<"nvtxRangePushA", int(const char *)> rangePushA{this};
  Function<"nvtxRangePop", int()> rangePop{this};
};

/// Does nothing, and loads nothing, unless a profiler started the process.
class Ranges {
public:
  Ranges();

  /// Runs `body` in a range called `name`.
  template <typename Body>
  void mark(const char *name, const Body &body) const {
    if (nvtx)
      nvtx->rangePushA.unchecked(name);
    body();
    if (nvtx)
      nvtx->rangePop.unchecked();
  }

private:
  std::optional<Nvtx> nvtx;
};

} // namespace cogway::runtime::cuda

#endif // COGWAY_RUNTIME_CUDA_RANGES_H
