// One optimizer step, for the training loop and for a program that brings its
// own.

#ifndef COGWAY_RUNTIME_TRAINING_STEPPER_H
#define COGWAY_RUNTIME_TRAINING_STEPPER_H

#include "runtime/Eager/Inspector.h"
#include "runtime/Support/Stopwatch.h"
#include "runtime/Training/Hyperparameters.h"
#include "runtime/Training/Metrics.h"
#include "runtime/Training/Schedule.h"

namespace cogway::runtime {

/// What a step has trained on.
struct StepTally {
  Scores scores;
  int64_t examples = 0, tokens = 0;
};

/// Follows the schedule, keeps the loss scale and counts skips. Its arguments
/// must outlive it.
class Stepper {
public:
  /// Turns this rank's tally into that of all.
  using Pool = std::function<StepTally(const StepTally &)>;

  Stepper(Model &model, const Hyperparameters &numbers,
          const LearningRate &schedule, Inspector &inspector, RunState &state,
          Pool pool = std::identity());

  /// Trains on this rank's `batch`, and advances the state. `sinceAsked` began
  /// before the batch was read. `rate` replaces the schedule's.
  StepMetrics step(const Batch &batch, const Stopwatch &sinceAsked,
                   std::optional<double> rate = {});

  /// Whether the weights may be why the last step was skipped. They must not
  /// then displace good checkpoints.
  bool areWeightsSuspect() const { return hasDoubts; }

  /// Why training cannot go on, if too many steps in a row have been skipped.
  std::optional<std::string> explainSkips() const;

private:
  Counts count(const Batch &batch);
  int64_t getBytesSent() const;

  Model &model;
  const LearningRate &schedule;
  Inspector &inspector;
  RunState &state;
  Pool pool;
  UpdateInputs inputs;
  int64_t lossScaleWindow;
  bool hasDoubts = false;
};

/// Says which weight or state of the optimizer is not finite, if any.
std::optional<std::string> explainNonFinite(Model &model);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TRAINING_STEPPER_H
