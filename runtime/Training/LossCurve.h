// A run's loss over its steps, as a picture.

#ifndef COGWAY_RUNTIME_TRAINING_LOSSCURVE_H
#define COGWAY_RUNTIME_TRAINING_LOSSCURVE_H

#include "runtime/Support/Json.h"

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace cogway::runtime {

/// Its memory and its picture have a bounded size, however long the run.
class LossCurve {
public:
  struct Point {
    double step, loss;
  };

  /// Consecutive steps, which the picture cannot tell apart.
  struct Column {
    void add(const Column &later);

    /// The rest is of those whose loss was finite.
    int64_t count = 0;
    double stepSum = 0, lossSum = 0, lowest = INFINITY, highest = -INFINITY;
    /// The last one in these steps.
    std::optional<Point> evaluation;
  };

  /// Takes each line of metrics.jsonl, in order.
  void add(const JsonObject &line);

  /// In SVG. It marks the step of the best model, if there is one.
  std::string draw(int64_t totalSteps, std::optional<int64_t> bestStep) const;

private:
  std::vector<Column> columns;
  int64_t stepsPerColumn = 1;
  int64_t lastStep = 0;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TRAINING_LOSSCURVE_H
