#include "cogway/Driver/Plan.h"

#include "runtime/Support/Json.h"
#include "runtime/Support/Text.h"

namespace cogway::driver {

std::string Plan::formatJson() const {
  return runtime::JsonWriter()
      .addInteger("peak_bytes", peakBytes)
      .addInteger("parameter_bytes", parameterBytes)
      .addInteger("optimizer_bytes", optimizerBytes)
      .addInteger("accumulator_bytes", accumulatorBytes)
      .addInteger("activation_bytes", activationBytes)
      .addInteger("batch_size", batchSize)
      .addInteger("micro_batch_size", microBatchSize)
      .addInteger("max_length", maxLength)
      .addInteger("max_tokens", maxTokens)
      .addInteger("step_flops", stepFlops)
      .addInteger("recompute_flops", recomputeFlops)
      .addInteger("kernels", kernels)
      .addString("target", target)
      .addString("precision", precision)
      .addString("optimizer", optimizer)
      .getLine();
}

std::string Plan::formatTable() const {
  using runtime::formatBytes;
  using runtime::formatCount;
  std::string table;
  auto addRow = [&](std::string_view name, std::string_view value) {
    table += fmt::format("{:<30}{}\n", name, value);
  };
  addRow("Target", fmt::format("{}, {}, {}", target, precision, optimizer));
  addRow("Batch",
         fmt::format("{} of up to {}", formatCount(batchSize, "example"),
                     formatCount(maxLength, "token")));
  addRow("Micro-batch",
         fmt::format("up to {} and {}", formatCount(microBatchSize, "example"),
                     formatCount(maxTokens, "token")));
  addRow("Peak memory", formatBytes(peakBytes));
  addRow("  Parameters", formatBytes(parameterBytes));
  addRow("  Optimizer state", formatBytes(optimizerBytes));
  addRow("  Gradient accumulators", formatBytes(accumulatorBytes));
  addRow("  Activations and gradients", formatBytes(activationBytes));
  addRow("Matrix work per step",
         fmt::format("{:.3f} GFLOP", static_cast<double>(stepFlops) * 1e-9));
  addRow("Kernels", std::to_string(kernels));
  return table;
}

} // namespace cogway::driver
