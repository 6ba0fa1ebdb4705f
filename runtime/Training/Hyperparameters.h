// The numbers that the optimizer, clipping and the loss scale run with.

#ifndef COGWAY_RUNTIME_TRAINING_HYPERPARAMETERS_H
#define COGWAY_RUNTIME_TRAINING_HYPERPARAMETERS_H

#include "runtime/Checkpoint/Checkpoint.h"
#include "runtime/Command/Options.h"
#include "runtime/Model/Model.h"

namespace cogway::runtime {

struct Hyperparameters {
  /// Resolves the defaults. Fails if an option does not apply to the program.
  Hyperparameters(const schema::Recipe &recipe, const RunOptions &options);

  /// All but the learning rate and the loss scale, which change with the step.
  UpdateInputs inputs;
  /// Empty unless the program scales its loss.
  std::optional<LossScale> initialLossScale;
  int64_t lossScaleWindow = 0;
  /// The above and the program's own choices, by the names of their options.
  Settings settings;

private:
  void setOptimizer(std::string_view optimizer, const RunOptions &options);
  void setClipping(const RunOptions &options);
  void setLossScale(std::string_view precision, const RunOptions &options);
  void set(const char *option, const char *input, double value);
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TRAINING_HYPERPARAMETERS_H
