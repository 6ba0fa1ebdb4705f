// Keeps the model that has evaluated best, in a folder that transformers loads.

#ifndef COGWAY_RUNTIME_TRAINING_BESTMODEL_H
#define COGWAY_RUNTIME_TRAINING_BESTMODEL_H

#include "runtime/Command/Options.h"
#include "runtime/Inference/Evaluate.h"
#include "runtime/Training/OutputFolder.h"

#include <optional>
#include <string>

namespace cogway::runtime {

/// The figure that chooses the best model, or nothing if none is to be kept.
/// Fails unless it is a figure of `blank`, and one that can be good or bad.
std::string chooseBestKey(const RunOptions &options, const Evaluation &blank);

struct BestFigure {
  std::string key;
  int64_t step = 0;
  double value = 0;
};

/// The folder holds its own record, so it does not depend on any checkpoint. It
/// may be ahead of the one that a run resumes from.
class BestModel {
public:
  /// Takes up what an earlier process has left, for a run that goes on from
  /// `step`. `key` may be empty. `dataHash` is that of the held-out data.
  BestModel(const OutputFolder &output, std::string key, std::string dataHash,
            int64_t step);

  /// Keeps `model` if its evaluation beats all before, and says whether it has.
  bool offer(Model &model, int64_t step, const Evaluation &evaluation);

  static std::filesystem::path getPath(const OutputFolder &output);
  std::filesystem::path getPath() const { return getPath(output); }
  const std::optional<BestFigure> &get() const { return best; }

private:
  void publish() const;
  void takeUp(int64_t step);

  const OutputFolder &output;
  std::string key, dataHash;
  std::optional<BestFigure> best;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TRAINING_BESTMODEL_H
