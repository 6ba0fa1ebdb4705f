// metrics.jsonl: one object for each optimizer step and each evaluation. The
// same figures go to TensorBoard, and the losses to a picture.

#ifndef COGWAY_RUNTIME_TRAINING_METRICS_H
#define COGWAY_RUNTIME_TRAINING_METRICS_H

#include "runtime/Inference/Evaluate.h"
#include "runtime/Support/Files.h"
#include "runtime/Training/Events.h"
#include "runtime/Training/LossCurve.h"

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace cogway::runtime {

struct StepMetrics {
  /// Its object in metrics.jsonl.
  JsonWriter describe(Task task) const;

  int64_t step;
  Scores scores;
  double learningRate;
  double gradNorm;
  int64_t examples;
  int64_t tokens;
  double seconds;
  bool skipped;
  /// The one that the step used, if any.
  std::optional<double> lossScale;
  /// By this rank, if there are others.
  std::optional<int64_t> bytesSent;
};

class MetricsLog {
public:
  /// Continues the log from `step`, which is 0 for a new run. What came after
  /// that step's own line is dropped, since it will be done again.
  MetricsLog(const std::filesystem::path &path,
             const std::filesystem::path &eventsPath, int64_t step);

  /// The object of a step or of an evaluation.
  void add(const JsonWriter &record);

  const LossCurve &getCurve() const { return curve; }

  /// Lets readers see what has been added.
  void flush();
  /// Also makes it survive a power cut.
  void sync();

private:
  EventLog events;
  LossCurve curve;
  OpenFile file;
  std::string unwritten;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TRAINING_METRICS_H
