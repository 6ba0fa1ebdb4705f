// What `cogway plan` reports.

#ifndef COGWAY_DRIVER_PLAN_H
#define COGWAY_DRIVER_PLAN_H

#include "cogway/Transforms/RecomputeReport.h"

#include <cstdint>
#include <string>
#include <vector>

namespace cogway::driver {

/// What the arena holds beside the state, at each kernel of one micro-batch and
/// of the update that follows it.
struct Timeline {
  struct Moment {
    /// What the forward pass has left for the backward pass.
    int64_t keptBytes = 0;
    /// The gradients of weights, which wait for the update.
    int64_t gradientBytes = 0;
    /// All the rest: rebuilt activations, and the gradients of activations.
    int64_t temporaryBytes = 0;

    int64_t getBytes() const {
      return keptBytes + gradientBytes + temporaryBytes;
    }
  };
  std::vector<Moment> moments;
  /// The first moment of each phase. The forward pass starts at 0.
  size_t backwardStart = 0, updateStart = 0;

  /// The first of the moments that hold the most.
  size_t findFullest() const;
};

/// Every figure is at the bounds: a full batch of the longest examples. All but
/// the batch size are for one rank.
struct Plan {
  /// `--model` and `--recompute` as they were given.
  std::string model, recomputePolicy;
  std::string target, precision, optimizer;
  int64_t ranks = 1;
  int64_t batchSize = 0, microBatchSize = 0, maxLength = 0, maxTokens = 0;

  /// Device memory on a GPU, and otherwise the process's resident memory.
  bool isGPU = false;
  int64_t budgetBytes = 0;
  bool isBudgetGiven = false;
  /// The arena, and the three parts that lie outside it.
  int64_t peakBytes = 0;
  int64_t runtimeBytes = 0, dataBytes = 0, scratchBytes = 0;
  /// The threads that `scratchBytes` is for, or 0 on a GPU.
  int64_t workers = 0;

  /// The four parts that follow, and the state's alignment.
  int64_t arenaBytes = 0;
  int64_t parameterBytes = 0, optimizerBytes = 0, accumulatorBytes = 0;
  /// All that is not kept between calls, gradients included.
  int64_t activationBytes = 0;
  /// The arena that no placement of the same buffers could beat.
  int64_t lowerBoundBytes = 0;
  Timeline timeline;

  /// Matrix work, over all the micro-batches of an optimizer step.
  int64_t stepFlops = 0;
  /// The part of that which is done twice, to save memory.
  int64_t recomputeFlops = 0;
  /// In an optimizer step, after any ramp of DGC.
  int64_t bytesSent = 0;
  /// The memory of each server, if there are any.
  std::vector<int64_t> serverBytes;
  RecomputeReport recompute;
  /// The most examples that the budget has room for in a single pass.
  int64_t largestBatch = 0;
  int64_t kernels = 0;

  std::string formatJson() const;
  std::string formatTable() const;
  /// Memory over the step, as an SVG file that needs no other.
  std::string formatPicture() const;

  /// "32 examples of up to 128 tokens, in passes of up to 8".
  std::string describeBatch() const;
};

} // namespace cogway::driver

#endif // COGWAY_DRIVER_PLAN_H
