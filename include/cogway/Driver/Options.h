// The compile options. `docs/compiling.md` describes each.

#ifndef COGWAY_DRIVER_OPTIONS_H
#define COGWAY_DRIVER_OPTIONS_H

#include "runtime/Command/FromRecipe.h"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace cogway::driver {

/// As the user gave them. What is empty is resolved from the model and target.
struct CompileOptions {
  std::string model;
  /// Not an option: a model in the `train` dialect, which `model` only names.
  std::optional<std::string> modelText;
  /// Not an option: if not empty, it replaces the model's own folder of
  /// weights.
  std::string weightsFolder;
  std::string task;
  std::string precision;
  std::string optimizer = "adamw";
  std::string adamForm;
  std::optional<double> adamEpsilon;
  bool nesterov = false, centered = false;
  std::string decay;
  std::string clip;
  /// Patterns of parameters' names. In the last two, `=NUMBER` follows each.
  std::vector<std::string> clipOnly, parameterDecays, rateMultipliers;
  /// Patterns too, of those that are to be tables.
  std::vector<std::string> sparseTables, distributedTables;
  bool isLazy = false;
  /// Patterns of the parameters that are not trained.
  std::vector<std::string> frozen;
  struct Lora {
    std::optional<int64_t> rank;
    std::optional<double> alpha, dropout;
    std::vector<std::string> targets;
    bool merges = false;
  } lora;
  std::string mode = "graph";
  std::optional<double> labelSmoothing;
  std::optional<int64_t> batchSize;
  std::optional<int64_t> batchTokens;
  std::optional<int64_t> microBatchSize;
  std::optional<int64_t> maxLength;
  std::optional<int64_t> maxTokens;
  std::optional<int64_t> maxPredictions;
  std::optional<int64_t> cacheTokens;
  /// Not options: what the default cache must have room for.
  int64_t leastCacheTokens = 0, beams = 0;
  std::optional<int64_t> classCount;
  /// Not an option: as in the program's recipe.
  bool replacesHead = false;
  std::string recompute = "auto";
  /// Bytes for the whole process of one rank.
  std::optional<int64_t> memoryBudget;
  std::string target = "host";
  /// A folder that receives the IR after each phase.
  std::string dumpIR;

  int64_t ranks = 1;
  /// Not an option: how many a launcher has put on this machine.
  std::optional<int64_t> localRanks;
  std::string strategy, transport = "f32";
  std::optional<int64_t> bucketBytes;
  bool shardsOptimizer = false, isPerReplica = false;
  struct Dgc {
    int64_t getBeginStep() const { return beginStep.value_or(0); }
    int64_t getRampSteps() const { return rampSteps.value_or(1); }

    bool isOn = false;
    /// Not an option: whether a checkpoint has residuals, which even one rank
    /// must go on sending.
    bool isResumed = false;
    std::vector<double> sparsity;
    std::optional<int64_t> beginStep, rampSteps, fewestElements;
  } dgc;

  int64_t servers = 0;
  bool isAsynchronous = false, keepsWhole = false;
  std::optional<int64_t> minBlockSize;
  std::string placement;

  runtime::FromRecipe fromRecipe;
};

/// Reads a size such as `15GiB`, `1.5GB` or `4096`. A bare `G` means `GiB`.
std::optional<int64_t> parseBytes(std::string_view text);

} // namespace cogway::driver

#endif // COGWAY_DRIVER_OPTIONS_H
