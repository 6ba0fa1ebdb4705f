// What a run is to do.

#ifndef COGWAY_RUNTIME_TRAINING_PLAN_H
#define COGWAY_RUNTIME_TRAINING_PLAN_H

#include "runtime/Checkpoint/Checkpoint.h"
#include "runtime/Command/Options.h"
#include "runtime/Data/Loader.h"
#include "runtime/Inference/Evaluate.h"
#include "runtime/Model/InitialWeights.h"
#include "runtime/Training/Hyperparameters.h"
#include "runtime/Training/Schedule.h"

#include <cstdint>
#include <optional>
#include <string>

namespace cogway::runtime {

struct TrainingPlan;

/// The length of a run that ends when its batches do.
inline constexpr int64_t kOpenEnded = INT64_MAX;

/// What a program that embeds the runtime brings to a run, in place of what the
/// options name. Such a run may do without an output folder.
struct Embedder {
  /// The run keeps this up to date.
  RunState &state;
  /// Those that the model holds, unless the run is to load its own.
  std::optional<InitialWeights> weights{};
  /// Whether they have been trained, though no folder says so.
  bool arePretrained = false;
  /// With the vocabulary and the classes that those weights go with.
  DataRules rules{};
  /// Each may be null. `batches` come with the length of the run, and of an
  /// epoch if that is known.
  Feed batches{}, evalBatches{};
  int64_t totalSteps = 0;
  std::optional<int64_t> stepsPerEpoch{};
  /// Called once all is checked, before the model changes.
  std::function<void(const TrainingPlan &)> onStart{};
  /// Receives each object of metrics.jsonl. It may be null.
  std::function<void(const std::string &)> onRecord{};
};

/// Making one reads and checks every input but the weights, and writes nothing.
/// Steps count from 1.
struct TrainingPlan {
  TrainingPlan(const Program &program, const RunOptions &options,
               std::string bestKey, const Embedder *embedder = nullptr);

  const DataRules &getRules() const {
    return data ? data->getRules() : embedder->rules;
  }
  bool evaluates() const {
    return evalData || (embedder && embedder->evalBatches);
  }
  /// Batches from a program are never all at hand, so they have none.
  std::string getEvalHash() const {
    return evalData ? evalData->getHash() : "";
  }

  /// Whether the run that wrote `summary` has done all of this.
  bool isFulfilledBy(const std::string &summary) const;

  bool endsEpoch(int64_t step) const { return getPlaceInEpoch(step + 1) == 0; }
  /// Each epoch starts a new loop, so it may cut the one before it short.
  bool startsLoop(int64_t step) const {
    return getPlaceInEpoch(step) % stepsPerLoop == 0;
  }
  /// How many steps of its epoch come before `step`.
  int64_t getPlaceInEpoch(int64_t step) const;

  /// Null for a command.
  const Embedder *embedder;
  Hyperparameters numbers;
  /// Empty where the embedder has batches, as `loader` then is.
  std::optional<Dataset> data, evalData;
  std::optional<Loader> loader;
  InitialWeights initialWeights;
  /// Without it, an epoch is a pass over the data.
  std::optional<int64_t> stepsPerEpoch;
  int64_t stepsPerLoop;
  int64_t totalSteps;
  LearningRate learningRate;
  Settings settings;
  /// The figure that chooses the best model. Empty if none is kept.
  std::string bestKey;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TRAINING_PLAN_H
