// The folder that a training run writes to.

#ifndef COGWAY_RUNTIME_TRAINING_OUTPUTFOLDER_H
#define COGWAY_RUNTIME_TRAINING_OUTPUTFOLDER_H

#include "runtime/Data/Rules.h"
#include "runtime/Executor/StateStore.h"
#include "runtime/Model/InitialWeights.h"
#include "runtime/Support/Files.h"
#include "runtime/Weights/Export.h"

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace cogway::runtime {

/// What goes beside the weights: the recipe's files, with the tokenizer and the
/// class names of `rules`.
FileSet listModelFiles(const schema::Recipe &recipe, const DataRules &rules);

/// Holds the folder's lock for as long as it exists.
class OutputFolder {
public:
  static constexpr const char *kCheckpoints = "checkpoints";

  /// Creates the folder if need be. Fails if another run is using it, or if it
  /// is not a run's and has a file that training would replace. `recipe` and
  /// `initial` must outlive it. One that `takesOver` from a lost chief of the
  /// same run does without the lock if that, being only stalled, still has it.
  OutputFolder(std::filesystem::path path, FileSet modelFiles,
               const schema::Recipe &recipe, const InitialWeights &initial,
               bool takesOver = false);

  const std::filesystem::path &getPath() const { return path; }
  std::filesystem::path getCheckpoints() const { return path / kCheckpoints; }
  std::filesystem::path getMetrics() const;
  std::filesystem::path getEvents() const;
  std::filesystem::path getTrace() const;

  /// Writes the model to `folder`, as transformers loads it. Of one with
  /// adapters, it writes only those.
  void saveModel(StateStore &weights,
                 const std::filesystem::path &folder) const;

  void saveLossCurve(std::string_view svg) const;

  /// Writes the model without its heads, if it has any, to `encoder/`.
  void saveEncoder(StateStore &weights) const;

  /// Writes the model, and last the summary, which marks the run as finished.
  void markFinished(StateStore &weights, std::string_view summary) const;
  void markUnfinished() const;

  /// The summary of the run in `path`, if that run is finished.
  static std::optional<std::string>
  readSummary(const std::filesystem::path &path);

  /// Whether the finished model is in the form that `--lora-merge` now asks
  /// for.
  bool hasFinalForm() const;

private:
  bool merges() const {
    return recipe.adapters() && recipe.adapters()->merges();
  }

  const schema::Recipe &recipe;
  const InitialWeights &initial;
  std::filesystem::path path;
  FileSet modelFiles;
  OpenFile lock;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TRAINING_OUTPUTFOLDER_H
