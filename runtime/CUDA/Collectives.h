// Runs collectives through NCCL, on a stream of their own.
//
// They stay out of CUDA graphs. A captured collective must be captured on every
// rank, and ranks reach their buckets of tokens at different steps.

#ifndef COGWAY_RUNTIME_CUDA_COLLECTIVES_H
#define COGWAY_RUNTIME_CUDA_COLLECTIVES_H

#include "runtime/CUDA/Gpu.h"
#include "runtime/CUDA/Nccl.h"
#include "runtime/Collectives/Group.h"

#include <deque>
#include <optional>
#include <vector>

namespace cogway::runtime::cuda {

class Collectives {
public:
  /// All ranks must make one together. `kernels` is the stream that computes.
  Collectives(const Gpu &gpu, Stream *kernels, Group &group);
  Collectives(const Collectives &) = delete;
  Collectives &operator=(const Collectives &) = delete;
  ~Collectives();

  /// It begins once the kernels so far have finished.
  void start(const Collective &collective);
  /// Later kernels wait for the oldest that is under way. The host does not.
  void wait();
  /// Returns when the kernels have finished. Fails if NCCL reports a fault, or
  /// if that takes longer than the group's timeout.
  void synchronize();

private:
  void add(const Collective &collective, const Transfer &transfer);
  void addGroup(const Collective &collective);
  /// Stops NCCL's kernels, which would otherwise wait for ever.
  void abort();

  const Gpu &gpu;
  Stream *kernels;
  Group &group;
  std::optional<Nccl> library;
  Nccl &nccl;
  Owned<Stream> stream;
  Owned<Event> ready;
  /// One for each collective under way, oldest first, and some to reuse.
  std::deque<Owned<Event>> arrivals;
  std::vector<Owned<Event>> spare;
  Communicator *communicator = nullptr;
  /// Whether all that was started is known to have finished.
  bool isQuiet = true;
};

} // namespace cogway::runtime::cuda

#endif // COGWAY_RUNTIME_CUDA_COLLECTIVES_H
