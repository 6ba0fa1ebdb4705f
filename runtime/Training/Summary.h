// The figures of a finished run, and whether they are acceptable.

#ifndef COGWAY_RUNTIME_TRAINING_SUMMARY_H
#define COGWAY_RUNTIME_TRAINING_SUMMARY_H

#include "runtime/Checkpoint/Checkpoint.h"
#include "runtime/Command/Options.h"
#include "runtime/Training/BestModel.h"

#include <optional>
#include <span>
#include <string>

namespace cogway::runtime {

/// In seconds, for the process that finishes the run.
struct StartTimes {
  double compile = 0;
  /// From the end of compiling to the start of the first step.
  double startup = 0;
  double firstStep = 0;
};

/// The object in `training_summary.txt`.
struct Summary {
  static constexpr const char *kTotalStepsKey = "total_training_steps";
  static constexpr const char *kEvalHashKey = "eval_data_hash";

  Task task;
  RunState state{};
  StartTimes times{};
  std::optional<Evaluation> evaluation{};
  std::string evalHash{};
  std::optional<BestFigure> best{};

  std::string getLine() const;
};

/// Fails unless each key of `--expect` is a figure that the summary will have.
void checkExpectedKeys(const RunOptions &options, const Evaluation &evaluation,
                       const std::string &bestKey);

/// Prints the summary, and whether each figure passes. Returns the exit status.
int reportSummary(const std::string &line,
                  std::span<const Expectation> expectations);

/// Examples a second. The first loop also pays for warming up, so it counts
/// only while there is no other.
class Throughput {
public:
  void addStep(int64_t stepExamples, double stepSeconds, bool startsLoop);
  double get() const { return static_cast<double>(examples) / seconds; }

private:
  /// The loops that have started after the first.
  int64_t laterLoops = 0;
  int64_t examples = 0;
  double seconds = 0;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TRAINING_SUMMARY_H
