// The memory that a run needs beside its arena. A budget covers both.

#ifndef COGWAY_LIB_DRIVER_FOOTPRINT_H
#define COGWAY_LIB_DRIVER_FOOTPRINT_H

#include "lib/Driver/Settings.h"
#include "lib/Driver/Source.h"

namespace cogway::driver {

/// Resident memory for a CPU, and device memory for a GPU.
struct Footprint {
  /// The runtime's code and heap, the program, and the buffers through which
  /// weights, checkpoints and data stream.
  int64_t runtimeBytes = 0;
  /// The batches in flight and the tokenizer.
  int64_t dataBytes = 0;
  /// The kernels' scratch memory, for all of `workers`.
  int64_t scratchBytes = 0;
  /// The threads planned for, or 0 on a GPU. More may run if there is room.
  int64_t workers = 0;

  int64_t getBytes() const { return runtimeBytes + dataBytes + scratchBytes; }
};

class FootprintModel {
public:
  /// Reads the model once, so `source` must not have been lowered yet. It
  /// must outlive this.
  FootprintModel(const Settings &settings, const Source &source);

  /// A few multiplications. It never falls as a bound grows, and it does not
  /// depend on what is recomputed.
  Footprint estimate(const Bounds &bounds) const;

private:
  int64_t getWorkerBytes(const Bounds &bounds) const;
  /// The fields of a custom model, and the ids of tables.
  int64_t getSparseBytes(const Bounds &bounds) const;

  std::optional<Machine::GPU> gpu;
  bool hasServers;
  const Source &source;
  int64_t cacheBytes, workers;
  int64_t programBytes = 0, tokenizerBytes = 0;
  /// The most that any op of the model has.
  int64_t heads = 0, headSize = 0, biasWidth = 0, rowLength = 0;
};

/// A rank's part of this machine's memory, or of its cgroup's; for a GPU, the
/// target's.
int64_t getDefaultBudget(const Machine &machine, int64_t ranks);

} // namespace cogway::driver

#endif // COGWAY_LIB_DRIVER_FOOTPRINT_H
