#include "runtime/Training/Progress.h"

#include "runtime/Support/Text.h"
#include "runtime/Training/Plan.h"

#include <unistd.h>

#include <algorithm>

namespace cogway::runtime {

static constexpr double kTerminalSeconds = 0.25;
static constexpr double kLogSeconds = 5;

std::string describeStep(int64_t step, int64_t totalSteps) {
  return totalSteps == kOpenEnded ? fmt::format("step {}", step)
                                  : fmt::format("step {}/{}", step, totalSteps);
}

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
      "{}  loss {:.4f}  {:.0f} tokens/s", describeStep(step, totalSteps),
      recent.loss / static_cast<double>(recent.steps),
      static_cast<double>(recent.tokens) / recent.seconds);
  if (totalSteps != kOpenEnded)
    line += fmt::format("  {} left",
                        formatDuration(secondsPerStep *
                                       static_cast<double>(totalSteps - step)));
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

} // namespace cogway::runtime
