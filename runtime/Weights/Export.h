// Writes a model's folder, as transformers or PEFT loads it.

#ifndef COGWAY_RUNTIME_WEIGHTS_EXPORT_H
#define COGWAY_RUNTIME_WEIGHTS_EXPORT_H

#include "runtime/Weights/StoredWeights.h"

namespace cogway::runtime {

class ReplacedWeights;

struct TrainedModel {
  StateStore &store;
  /// What its frozen weights were loaded from. Null if they were fresh.
  const StoredWeights *initial = nullptr;
  /// It may be null if the model has no adapters.
  const schema::Recipe *recipe = nullptr;
  /// Null unless some frozen weights are no longer those of `initial`.
  const ReplacedWeights *replaced = nullptr;
};

/// A parameter's values, with any adapter merged. A frozen one comes from where
/// it was loaded from, since its state may be rounded.
void streamWeight(const TrainedModel &model, const schema::State &state,
                  const FloatConsumer &consume);

/// Writes the parameters whose names start with `prefix` to the folder's
/// `model.safetensors`, in f32 and with any adapters merged.
void saveWeights(const TrainedModel &model, const std::filesystem::path &folder,
                 std::string_view prefix = "");

/// Writes `files`, and then the weights or the adapters, each atomically. If it
/// `merges`, there are both, with the adapters in a folder of their own.
void exportModel(const TrainedModel &model, const FileSet &files,
                 const std::filesystem::path &folder, bool merges);

/// Whether `folder` has the file that that writes last.
bool isExported(const std::filesystem::path &folder, bool hasAdaptersOnly);

/// All that it may write, or remove.
std::vector<std::string> listExportedFiles(const FileSet &files,
                                           bool hasAdapters);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_WEIGHTS_EXPORT_H
