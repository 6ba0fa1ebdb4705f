// Chooses the examples of each step.

#ifndef COGWAY_RUNTIME_DATA_SAMPLER_H
#define COGWAY_RUNTIME_DATA_SAMPLER_H

#include "runtime/Data/Source.h"

#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

namespace cogway::runtime {

/// The choice is a pure function of the step, so a resumed run needs no saved
/// position. Each epoch takes every example once, and no batch spans two.
///
/// Under a token budget, an epoch's steps depend on its order. They are counted
/// when first needed, and a jump measures its epoch's examples up to the step.
class Sampler {
public:
  struct Options {
    int64_t batchSize;
    /// Leaves out an epoch's last batch, unless that reaches a limit.
    bool dropLast;
    /// Without a seed, examples come in order.
    std::optional<uint64_t> shuffleSeed;
    /// Most tokens in a batch, on each side. 0 means no limit.
    int64_t batchTokens = 0;
  };
  /// Any thread may call it.
  using Measure = std::function<Lengths(int64_t epoch, int64_t example)>;

  /// Only a token budget needs `measure`. Fails if an epoch would have no
  /// batch.
  Sampler(int64_t examples, const Options &options, Measure measure = {});

  /// Epochs count from 0, and steps from 1.
  struct Epoch {
    int64_t number;
    int64_t firstStep;
    int64_t steps;
  };
  /// Any thread may call these two. A part of an epoch is rounded up.
  Epoch findEpoch(int64_t step) const;
  int64_t countSteps(double epochs) const;

  /// The epoch of `step`, and which of that epoch's examples it takes.
  struct Slice {
    int64_t epoch;
    int64_t first;
    int64_t count;
  };
  Slice locate(int64_t step);

  /// Valid until the next call of this or of `locate`.
  std::span<const int64_t> getExamples(int64_t step);

private:
  /// A part of one epoch's order, so that memory does not grow with the data.
  /// Empty until it is needed, which for streamed data is never.
  struct Window {
    std::vector<int64_t> order;
    Slice place{};
  };
  std::span<const int64_t> look(Window &through, const Slice &slice) const;

  /// The batch that follows `previous` under the token budget. It is empty at
  /// the end of the epoch.
  Slice fillNext(Window &through, const Slice &previous) const;
  /// The caller holds `mutex`.
  void countNextEpoch() const;

  Options options;
  Measure measure;
  int64_t examples;
  Window window;
  /// Without a token budget.
  int64_t stepsPerEpoch = 0;

  /// With one: the steps before each epoch, as far as they have been counted.
  mutable std::vector<int64_t> stepsBefore{0};
  mutable std::mutex mutex;
  int64_t latestStep = 0;
  Slice latest{};
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_DATA_SAMPLER_H
