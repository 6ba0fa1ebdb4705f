// What `cogway plan` reports.

#ifndef COGWAY_DRIVER_PLAN_H
#define COGWAY_DRIVER_PLAN_H

#include <cstdint>
#include <string>

namespace cogway::driver {

/// Every figure is at the bounds: a full batch of the longest examples.
struct Plan {
  std::string target, precision, optimizer;
  int64_t batchSize = 0, microBatchSize = 0, maxLength = 0, maxTokens = 0;

  /// The whole arena: the four parts that follow, and the state's alignment.
  int64_t peakBytes = 0;
  int64_t parameterBytes = 0, optimizerBytes = 0, accumulatorBytes = 0;
  /// All that is not kept between calls, gradients included.
  int64_t activationBytes = 0;

  /// Matrix work, over all the micro-batches of an optimizer step.
  int64_t stepFlops = 0;
  /// The part of that which repeats a layer's forward pass to save memory.
  int64_t recomputeFlops = 0;
  int64_t kernels = 0;

  std::string formatJson() const;
  std::string formatTable() const;
};

} // namespace cogway::driver

#endif // COGWAY_DRIVER_PLAN_H
