// What the user sees on standard error while a run trains.

#ifndef COGWAY_RUNTIME_TRAINING_PROGRESS_H
#define COGWAY_RUNTIME_TRAINING_PROGRESS_H

#include "runtime/Support/Stopwatch.h"
#include "runtime/Training/Metrics.h"

#include <cstdint>

namespace cogway::runtime {

/// "step 3/10", or "step 3" in a run that is open-ended.
std::string describeStep(int64_t step, int64_t totalSteps);

/// The step, loss, speed and time left. On a terminal the line is redrawn in
/// place; in a log there is a new one every few seconds.
class ProgressLine {
public:
  explicit ProgressLine(int64_t totalSteps);
  ProgressLine(const ProgressLine &) = delete;
  ProgressLine &operator=(const ProgressLine &) = delete;
  ~ProgressLine() { endLine(); }

  void addStep(const StepMetrics &metrics);
  /// Shows the steps added since it last did, if it is time to.
  void show();
  /// Call this before printing anything else.
  void endLine();

private:
  struct Totals {
    int64_t steps = 0;
    int64_t tokens = 0;
    double seconds = 0;
    double loss = 0;
  };

  int64_t totalSteps;
  bool isTerminal;
  bool isLineOpen = false;
  int64_t step = 0;
  /// The loss and speed are those since the line was last shown. The time left
  /// goes by all the steps that this process has made, which is steadier.
  Totals recent;
  Totals overall;
  Stopwatch sinceShown;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TRAINING_PROGRESS_H
