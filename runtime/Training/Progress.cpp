#include "runtime/Training/Progress.h"

#include "runtime/Support/Text.h"

#include <unistd.h>

#include <algorithm>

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

} // namespace cogway::runtime
