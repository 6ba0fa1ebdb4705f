// Delivers the examples of each step, from data of any format.

#ifndef COGWAY_RUNTIME_DATA_LOADER_H
#define COGWAY_RUNTIME_DATA_LOADER_H

#include "runtime/Collectives/Group.h"
#include "runtime/Data/Dataset.h"
#include "runtime/Data/Sampler.h"
#include "runtime/Records/RecordStream.h"

#include <cstdint>
#include <functional>
#include <optional>

namespace cogway::runtime {

/// A step's examples are a pure function of the options and the step. Taking
/// steps in order is cheapest: for TFRecords, a jump reads up to that step from
/// the start of its epoch.
class Loader {
public:
  struct Options {
    Sampler::Options sampling;
    /// The most TFRecords buffered for shuffling.
    int64_t shuffleBuffer;
    /// With the epoch and the example, decides pairing and masks.
    Random random;
  };

  /// File order, and the same pairs and masks whatever the run's seed.
  static Options forEvaluation(int64_t batchSize, int64_t batchTokens = 0);

  /// Fails if there is a token budget, and `data` cannot be batched by one.
  static void checkBudget(const Dataset &data, int64_t batchTokens);

  /// `data` must outlive this. Fails if an epoch would have no batch.
  Loader(const Dataset &data, const Options &options);

  const Sampler &getSampler() const { return sampler; }

  /// Passes this rank's examples of `step`, which counts from 1, to `consume`.
  /// Returns the place of the first among those of all ranks.
  int64_t load(int64_t step,
               const std::function<void(const Example &)> &consume,
               const Group &group = getLoneGroup());

private:
  void seek(const Sampler::Slice &slice);

  const Dataset &data;
  Options options;
  Sampler sampler;
  std::optional<RecordStream> stream;
  int64_t streamEpoch = 0;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_DATA_LOADER_H
