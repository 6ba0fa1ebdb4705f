#include "cogway/Driver/Plan.h"

#include "runtime/Support/Json.h"
#include "runtime/Support/Text.h"

#include <algorithm>

namespace cogway::driver {

size_t Timeline::findFullest() const {
  return std::ranges::max_element(moments, {}, &Moment::getBytes) -
         moments.begin();
}

std::string Plan::describeBatch() const {
  using runtime::formatCount;
  std::string text =
      fmt::format("{} of up to {}, in ", formatCount(batchSize, "example"),
                  formatCount(maxLength, "token"));
  int64_t share = (batchSize + ranks - 1) / ranks;
  if (ranks > 1)
    text.insert(text.size() - 3,
                fmt::format("{} on each of {} ranks, ", share, ranks));
  if (maxTokens >= share * maxLength)
    return text + "one pass";
  if (maxTokens == microBatchSize * maxLength)
    return text + fmt::format("passes of up to {}", microBatchSize);
  return text + fmt::format("passes of up to {} and {}",
                            formatCount(microBatchSize, "example"),
                            formatCount(maxTokens, "token"));
}

std::string Plan::formatJson() const {
  const Timeline::Moment &fullest = timeline.moments[timeline.findFullest()];
  return runtime::JsonWriter()
      .addInteger("peak_bytes", peakBytes)
      .addInteger("budget_bytes", budgetBytes)
      .addInteger("arena_bytes", arenaBytes)
      .addInteger("lower_bound_bytes", lowerBoundBytes)
      .addInteger("parameter_bytes", parameterBytes)
      .addInteger("optimizer_bytes", optimizerBytes)
      .addInteger("accumulator_bytes", accumulatorBytes)
      .addInteger("activation_bytes", activationBytes)
      .addInteger("kept_bytes", fullest.keptBytes)
      .addInteger("gradient_bytes", fullest.gradientBytes)
      .addInteger("temporary_bytes", fullest.temporaryBytes)
      .addInteger("runtime_bytes", runtimeBytes)
      .addInteger("data_bytes", dataBytes)
      .addInteger("scratch_bytes", scratchBytes)
      .addInteger("ranks", ranks)
      .addInteger("bytes_sent", bytesSent)
      .addIntegers("server_bytes", serverBytes)
      .addInteger("batch_size", batchSize)
      .addInteger("micro_batch_size", microBatchSize)
      .addInteger("max_length", maxLength)
      .addInteger("max_tokens", maxTokens)
      .addInteger("largest_batch", largestBatch)
      .addInteger("step_flops", stepFlops)
      .addInteger("recompute_flops", recomputeFlops)
      .addInteger("recompute_saved_bytes", recompute.savedBytes)
      .addNumber("recompute_time", recompute.extraTime)
      .addInteger("recomputed_layers", recompute.rebuiltLayers)
      .addInteger("kernels", kernels)
      .addString("target", target)
      .addString("precision", precision)
      .addString("optimizer", optimizer)
      .getLine();
}

} // namespace cogway::driver
