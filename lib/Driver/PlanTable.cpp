// A plan as text, for a terminal of 80 columns.

#include "cogway/Driver/Plan.h"
#include "runtime/Support/Text.h"

#include <fmt/format.h>

#include <array>
#include <cmath>

using cogway::runtime::formatBytes;
using cogway::runtime::formatCount;

namespace cogway::driver {

static double divide(int64_t part, int64_t whole) {
  return whole == 0 ? 0
                    : static_cast<double>(part) / static_cast<double>(whole);
}

/// What is not nothing never shows as 0.
static std::string formatShare(double share) {
  return share > 0 && share < 0.0005 ? "<0.1%"
                                     : fmt::format("{:.1f}%", 100 * share);
}

static std::string formatFlops(int64_t flops) {
  constexpr std::array kUnits{"FLOP",  "kFLOP", "MFLOP", "GFLOP",
                              "TFLOP", "PFLOP", "EFLOP"};
  auto amount = static_cast<double>(flops);
  size_t unit = 0;
  for (; amount >= 1000; ++unit)
    amount /= 1000;
  return fmt::format("{:.{}f} {}", amount, unit == 0 ? 0 : 1, kUnits[unit]);
}

/// In eighths of a character.
static std::string drawBar(double share) {
  constexpr int kWidth = 24;
  constexpr std::array kEighths{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  int64_t eighths = std::llround(share * kWidth * 8);
  std::string bar = eighths > 0 ? "  " : "";
  for (; eighths >= 8; eighths -= 8)
    bar += "█";
  return bar + kEighths[eighths];
}

static std::string formatFact(std::string_view name, std::string_view value) {
  return fmt::format("{:<15}{}\n", name, value);
}

static std::string describeMemory(const Plan &plan) {
  std::string text = fmt::format("{:<34}{:>11}{:>8}\n",
                                 plan.isGPU ? "Device memory at its peak"
                                            : "Memory at its peak",
                                 "Size", "Share");
  auto addRow = [&](std::string_view name, int64_t bytes) {
    double share = divide(bytes, plan.peakBytes);
    if (bytes > 0)
      text += fmt::format("  {:<32}{:>11}{:>8}{}\n", name, formatBytes(bytes),
                          formatShare(share), drawBar(share));
  };
  const Timeline::Moment &fullest =
      plan.timeline.moments[plan.timeline.findFullest()];
  addRow("Parameters", plan.parameterBytes);
  addRow("Optimizer state", plan.optimizerBytes);
  addRow("Gradient accumulators", plan.accumulatorBytes);
  addRow("Kept activations", fullest.keptBytes);
  addRow("Gradients of weights", fullest.gradientBytes);
  addRow("Temporaries", fullest.temporaryBytes);
  addRow("Gaps in the arena", plan.arenaBytes - plan.parameterBytes -
                                  plan.optimizerBytes - plan.accumulatorBytes -
                                  fullest.getBytes());
  addRow(plan.isGPU ? "Kernels' scratch"
                    : "Scratch for " + formatCount(plan.workers, "thread"),
         plan.scratchBytes);
  addRow("Batches and tokenizer", plan.dataBytes);
  addRow(plan.isGPU ? (plan.ranks > 1 ? "Staging and NCCL" : "Staging")
                    : "Runtime and file buffers",
         plan.runtimeBytes);
  return text +
         fmt::format("  {:<32}{:>11}\n", "Total", formatBytes(plan.peakBytes));
}

static std::string describeRecompute(const Plan &plan) {
  const RecomputeReport &report = plan.recompute;
  if (report.items.empty())
    return formatFact("Recomputed", fmt::format("nothing (--recompute {})",
                                                plan.recomputePolicy));
  constexpr std::string_view kRow = "{:<34}{:>11}{:>13}{:>13}\n";
  std::string text = fmt::format(kRow, "Recomputed in each pass", "Saves",
                                 "Repeats", "Extra time");
  auto addRow = [&](std::string_view name, const auto &figures) {
    text += fmt::format(kRow, fmt::format("  {}", name),
                        formatBytes(figures.savedBytes),
                        figures.flops > 0 ? formatFlops(figures.flops) : "",
                        formatShare(figures.extraTime));
  };
  for (const RecomputeReport::Item &item : report.items)
    addRow(fmt::format("{} × {}", item.tensors, item.what), item);
  if (report.items.size() > 1)
    addRow("Total", report);
  if (report.rebuiltLayers > 0)
    text +=
        fmt::format("  Matrix products are repeated in {} of {}.\n",
                    report.rebuiltLayers, formatCount(report.layers, "layer"));
  return text;
}

static std::string describeBudget(const Plan &plan) {
  std::string_view origin = plan.isBudgetGiven ? ""
                            : plan.isGPU       ? " (the target's default)"
                            : plan.ranks > 1
                                ? " (a share of this machine's memory)"
                                : " (this machine's memory)";
  return fmt::format("{}{}, with {} to spare", formatBytes(plan.budgetBytes),
                     origin, formatBytes(plan.budgetBytes - plan.peakBytes));
}

static std::string describeArena(const Plan &plan) {
  int64_t excess = plan.arenaBytes - plan.lowerBoundBytes;
  return fmt::format("{}, {} the lower bound", formatBytes(plan.arenaBytes),
                     excess == 0
                         ? "exactly"
                         : formatShare(divide(excess, plan.lowerBoundBytes)) +
                               " above");
}

static std::string describeWork(const Plan &plan) {
  std::string text = formatFlops(plan.stepFlops) + " of matrix work a step";
  if (plan.recomputeFlops > 0)
    text +=
        fmt::format(", {} of it repeated",
                    formatShare(divide(plan.recomputeFlops, plan.stepFlops)));
  return text;
}

static std::string describeServers(const Plan &plan) {
  if (plan.serverBytes.empty())
    return "";
  auto [least, most] = std::ranges::minmax(plan.serverBytes);
  return formatFact("Servers",
                    fmt::format("{}, which need {} to {} each",
                                plan.serverBytes.size(), formatBytes(least),
                                formatBytes(most)));
}

std::string Plan::formatTable() const {
  return fmt::format(
      "{}\n{}\n{}\n{}",
      formatFact("Target",
                 fmt::format("{}, {}, {}", target, precision, optimizer)) +
          formatFact("Batch", describeBatch()),
      describeMemory(*this), describeRecompute(*this),
      formatFact("Budget", describeBudget(*this)) +
          formatFact("Largest batch",
                     fmt::format("{} in one pass, with --recompute {}",
                                 formatCount(largestBatch, "example"),
                                 recomputePolicy)) +
          formatFact("Arena", describeArena(*this)) +
          formatFact("Work", describeWork(*this)) + describeServers(*this) +
          (bytesSent > 0 ? formatFact("Sent", formatBytes(bytesSent) +
                                                  " a step, by each rank")
                         : "") +
          formatFact("Kernels", std::to_string(kernels)));
}

} // namespace cogway::driver
