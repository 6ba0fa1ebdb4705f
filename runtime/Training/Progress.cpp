#include "runtime/Training/Progress.h"

#include "runtime/Support/Text.h"

#include <unistd.h>

#include <algorithm>
#include <functional>
#include <vector>

namespace cogway::runtime {

static constexpr double kTerminalSeconds = 0.25;
static constexpr double kLogSeconds = 5;

ProgressLine::ProgressLine(int64_t totalSteps)
    : totalSteps(totalSteps), isTerminal(isatty(STDERR_FILENO) != 0) {}

void ProgressLine::addStep(const StepMetrics &metrics) {
  step = metrics.step;
  for (Totals *totals : {&recent, &overall}) {
    ++totals->steps;
    totals->tokens += metrics.tokens;
    totals->seconds += metrics.seconds;
    totals->loss += metrics.scores.loss;
  }
}

void ProgressLine::show() {
  bool isFirst = recent.steps == overall.steps;
  bool isDue =
      sinceShown.getSeconds() >= (isTerminal ? kTerminalSeconds : kLogSeconds);
  if (!isFirst && !isDue && step != totalSteps)
    return;

  double secondsPerStep = overall.seconds / static_cast<double>(overall.steps);
  std::string line = fmt::format(
      "step {}/{}  loss {:.4f}  {:.0f} tokens/s  {} left", step, totalSteps,
      recent.loss / static_cast<double>(recent.steps),
      static_cast<double>(recent.tokens) / recent.seconds,
      formatDuration(secondsPerStep * static_cast<double>(totalSteps - step)));
  // The escape sequence erases what is left of a longer line.
  printDiagnostic(isTerminal ? '\r' + line + "\x1b[K" : line + '\n');
  isLineOpen = isTerminal;
  recent = {};
  sinceShown = {};
}

void ProgressLine::endLine() {
  if (isLineOpen)
    printDiagnostic("\n");
  isLineOpen = false;
}

void printProfile(std::span<const KernelTime> kernels, int64_t steps) {
  if (steps < 1) {
    note("There is no profile: it leaves out the first step");
    return;
  }
  std::vector<KernelTime> rows;
  KernelTime total{.name = "total"};
  for (const KernelTime &kernel : kernels) {
    if (kernel.calls > 0)
      rows.push_back(kernel);
    total.calls += kernel.calls;
    total.seconds += kernel.seconds;
  }
  std::ranges::sort(rows, std::greater(), &KernelTime::seconds);
  rows.push_back(total);

  note("Time in each kernel, over {}:", formatCount(steps, "step"));
  note("{:>6} {:>9} {:>9} {:>9} {:>9}  kernel", "share", "seconds", "ms/step",
       "calls", "us/call");
  for (const KernelTime &row : rows)
    note("{:5.1f}% {:9.3f} {:9.3f} {:9} {:9.1f}  {}",
         100 * row.seconds / total.seconds, row.seconds,
         1e3 * row.seconds / static_cast<double>(steps), row.calls,
         1e6 * row.seconds / static_cast<double>(row.calls), row.name);
}

} // namespace cogway::runtime
