// A compiled model. This is where the runtime gives meaning to the names in
// `ABI/Names.h`: all above it deals in batches, and all below it in bytes.

#ifndef COGWAY_RUNTIME_MODEL_MODEL_H
#define COGWAY_RUNTIME_MODEL_MODEL_H

#include "runtime/Data/Batch.h"
#include "runtime/Data/Rules.h"
#include "runtime/Executor/Executor.h"
#include "runtime/Model/FieldInputs.h"
#include "runtime/Model/Logits.h"
#include "runtime/Model/Lookups.h"
#include "runtime/Model/Scores.h"

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace cogway::runtime {

class Cluster;

/// The update's scalar inputs, by name. It may hold some that a program lacks.
using UpdateInputs = std::map<std::string_view, float>;

/// What the terms of the loss are divided by.
struct Counts {
  static Counts of(const Batch &batch) {
    return {batch.labelCount, batch.getExamples()};
  }

  double labels = 0;
  int64_t examples = 0;
};

struct StepResult {
  /// This rank's share.
  Scores scores;
  /// Before clipping. If it is not finite, the step has changed nothing.
  double gradNorm = 0;
};

class Model {
public:
  /// Fails unless the program has a recipe, for a task that is supported. One
  /// with servers needs their `cluster`, which must outlive this.
  explicit Model(Executor executor, Cluster *cluster = nullptr);

  Executor &getExecutor() { return executor; }
  const schema::Recipe &getRecipe() const {
    return executor.getProgram().getRecipe();
  }
  Task getTask() const { return task; }
  DataRules getDataRules() const;

  /// Null unless the weights are on servers.
  Cluster *getCluster() { return cluster; }
  /// All parameters, wherever they are.
  StateStore &getWeights();
  /// Whether this process is to set them. On servers only the chief does.
  bool loadsWeights() const;
  void drawFreshWeights(uint64_t seed);
  /// Every rank calls this once they are set.
  void shareWeights();

  /// One optimizer step, in as many micro-batches as the bounds call for. It
  /// waits for the device once, at the end. `batch` is this rank's, and may be
  /// empty. By default the counts are its own.
  StepResult train(const Batch &batch, const UpdateInputs &update,
                   std::optional<Counts> counts = {});

  /// Readies DGC, if the program has it, for the step after so many updates.
  void setCompression(int64_t updates);

  /// Whether the program has the entry point, and that gives `Logits`.
  bool hasLogits(std::string_view entry) const;

  /// Without dropout. The same pass fills in `logits`, unless that is null.
  Scores evaluate(const Batch &batch, Logits *logits = nullptr);

  /// Reads no labels.
  void predict(const Batch &batch, Logits &logits);

  /// Fills in a row of `logits` for the token that follows each example.
  void decode(const Batch &batch, std::span<float> logits);

private:
  /// Where a call's inputs come from. Each entry point reads only some.
  struct Inputs {
    const Batch *batch = nullptr;
    Counts counts{};
    MicroBatch part{};
    const UpdateInputs *update = nullptr;
    int32_t seed = 0;
    /// Not an input, but where that output goes.
    Logits *logits = nullptr;
  };

  /// A micro-batch's share of the scores. One that a program lacks stays 0.
  struct Share {
    float loss = 0;
    float labelLoss = 0;
    float labelAccuracy = 0;
    float exampleLoss = 0;
    float exampleAccuracy = 0;
  };

  bool hasEntry(std::string_view entry) const;
  MicroBatch takeMicroBatch(const Batch &batch, int64_t firstExample,
                            int64_t mostExamples = INT64_MAX) const;
  size_t callOnMicroBatches(std::string_view entry, std::string_view lastEntry,
                            Inputs inputs);
  void lookUp(std::string_view entry, Inputs inputs, Group &sharers);
  Scores awaitScores(size_t count);
  void call(std::string_view entry, const Inputs &inputs);
  void writeInput(std::string_view entry, const schema::Port &port,
                  const Inputs &inputs);
  std::optional<std::span<const std::byte>>
  findBatchInput(const schema::Port &port, const Inputs &inputs);
  std::span<const int32_t> arrangeTokens(const schema::Port &port,
                                         const Inputs &inputs,
                                         std::span<const int32_t> values,
                                         int32_t padding);
  std::span<const int32_t> arrangeRows(std::span<const int64_t> rows,
                                       int64_t firstRow);
  std::span<const int32_t> shiftTargets(const Inputs &inputs);
  void requestLogits(std::string_view entry, const Inputs &inputs);
  void requestScalar(std::string_view entry, std::string_view name,
                     float &value);

  Executor executor;
  Cluster *cluster;
  Task task;
  FieldInputs fields;
  Lookups lookups;
  bool isDense = false;
  /// The device fills these in by the next wait. A deque grows without moving
  /// its elements.
  std::deque<Share> shares;
  float gradNorm = 0;
  /// This is kept between calls only so that its memory is.
  std::vector<int32_t> arranged;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_MODEL_MODEL_H
