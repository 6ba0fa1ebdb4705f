// The `predict` command: from texts to printed labels, numbers or tags.

#ifndef COGWAY_RUNTIME_INFERENCE_PREDICT_H
#define COGWAY_RUNTIME_INFERENCE_PREDICT_H

#include "runtime/Command/Options.h"
#include "runtime/Data/Dataset.h"
#include "runtime/Model/Model.h"

namespace cogway::runtime {

/// Fails, and says what to do instead, unless the task has predictions.
void checkPredicts(Task task);
/// The same, and unless `options` name something to make them for.
void checkPredicts(Task task, const RunOptions &options);

/// Prints a line of JSON for each example. `words` are those that the only one
/// has, if it is to be tagged.
void printPredictions(Model &model, const DataRules &rules, const Batch &batch,
                      std::span<const std::string> words = {});

class Predictor {
public:
  /// Reads and checks the input, which needs no weights.
  Predictor(Model &model, DataRules rules, const RunOptions &options);

  /// Prints a line of JSON for each row, in order.
  void run();

private:
  Model &model;
  /// Those of `--text`, if they are to be tagged.
  std::vector<std::string> words;
  Dataset data;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_INFERENCE_PREDICT_H
