// Replays the calls that come up again, as CUDA graphs. A step is hundreds of
// launches, and the host would otherwise pay some microseconds for each.

#ifndef COGWAY_RUNTIME_CUDA_GRAPHS_H
#define COGWAY_RUNTIME_CUDA_GRAPHS_H

#include "runtime/CUDA/Buckets.h"
#include "runtime/CUDA/Gpu.h"
#include "runtime/CUDA/Ordering.h"

#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <vector>

namespace cogway::runtime::cuda {

/// A launch, without the dimensions' values.
struct Work {
  const schema::Dispatch *dispatch;
  int64_t iteration;
  /// Where in the device's table the values are.
  int64_t dimensionRow;
  /// Only for a product.
  Bucket bucket;

  auto operator<=>(const Work &) const = default;
};

/// All that decides what a call puts on the stream.
struct Call {
  /// Whether there are events between the launches.
  bool isTimed = false;
  std::vector<Work> work;

  auto operator<=>(const Call &) const = default;
};

class Graphs {
public:
  /// Past this many calls, the one unused for longest is forgotten. Where
  /// collectives cut a call into pieces, the limit counts whole calls.
  static constexpr size_t kMostCalls = 128;

  /// What the device does for each launch of a call, given by its index.
  struct Launches {
    /// Puts it on the stream.
    std::function<void(const Call &, size_t)> issue;
    std::function<std::vector<Access>(const Work &)> listAccesses;
  };

  Graphs(const Gpu &gpu, Stream *stream, Launches launches, size_t pieces);

  /// Issues a new call directly, since building a graph costs more than it
  /// saves on one run. From its second time on, a call runs as a graph. A timed
  /// call always does, so that its times hold none of the host's delays.
  /// In any other graph, launches wait only for those whose memory they need.
  void run(const Call &call);

private:
  struct Known {
    Owned<GraphExec> graph{nullptr, nullptr};
    uint64_t lastUse = 0;
  };

  void issueInTurn(const Call &call);
  void issueInParallel(const Call &call);
  Owned<GraphExec> capture(const Call &call);

  const Driver &driver;
  Stream *stream;
  Launches launches;
  size_t mostCalls;
  std::map<Call, Known> calls;
  uint64_t clock = 0;
};

} // namespace cogway::runtime::cuda

#endif // COGWAY_RUNTIME_CUDA_GRAPHS_H
