// Where a model's weights come from when there is no checkpoint.

#ifndef COGWAY_RUNTIME_MODEL_INITIALWEIGHTS_H
#define COGWAY_RUNTIME_MODEL_INITIALWEIGHTS_H

#include "runtime/Model/Model.h"
#include "runtime/Weights/Export.h"

#include <cstdint>
#include <optional>
#include <string>

namespace cogway::runtime {

/// Those in the folder `init`, if it is not empty; else those that the program
/// was compiled from; else fresh ones. With `isEncoderOnly`, the heads are
/// fresh whatever the folder holds.
class InitialWeights {
public:
  InitialWeights(const schema::Recipe &recipe, std::string init,
                 bool isEncoderOnly = false);

  bool areFresh() const { return folder.empty(); }
  /// Whether a folder has the base of any adapters, so that it is enough to
  /// save those.
  bool areBase() const { return !areFresh() && !replaced; }

  /// Whether they, or the base model of their adapters, are in `other`.
  bool need(const std::filesystem::path &other) const;

  /// A hash of the weights, or "fresh". Nothing if they are in a folder given
  /// by `init` that has gone, which does not stop a run from resuming.
  std::optional<std::string> identify() const;

  /// Fails if the weights that the program was compiled from have changed.
  /// Returns whether all were there, so that none is fresh.
  bool loadInto(Model &model, uint64_t seed) const;

  /// The same folder's tensors, for a `program` of all the parameters. Null if
  /// they are fresh. They stay as the first call found them.
  const StoredWeights *open(const Program &program) const;

  /// `store`, and where its frozen weights came from.
  TrainedModel describe(StateStore &store) const;

  /// Says that the model holds them already, and that `identify` is to give
  /// `identity`. It then loads nothing.
  void markLoaded(std::string identity) {
    loadedIdentity = std::move(identity);
  }
  /// Notes that a frozen weight has been given other values. Copies share them.
  void replace(const schema::State &state, std::span<const float> values);

private:
  const schema::Recipe &recipe;
  mutable std::optional<StoredWeights> stored;
  std::string folder;
  /// What the names of the parameters to load start with.
  std::string prefix;
  /// Only for the weights that the program was compiled from.
  std::optional<std::string> recordedHash;
  std::optional<std::string> loadedIdentity;
  std::shared_ptr<ReplacedWeights> replaced;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_MODEL_INITIALWEIGHTS_H
