// The compile options, checked and with every default resolved.

#ifndef COGWAY_LIB_DRIVER_SETTINGS_H
#define COGWAY_LIB_DRIVER_SETTINGS_H

#include "cogway/Driver/Options.h"
#include "cogway/Pipeline/Pipeline.h"
#include "cogway/Target/Machine.h"
#include "dialects/Train/Dim.h"
#include "lib/Driver/Limits.h"

namespace cogway::driver {

/// `given`, or if that is empty `absent`. Fails unless it is one of
/// `supported`.
std::string choose(std::string_view option, const std::string &given,
                   const std::string &absent,
                   llvm::ArrayRef<std::string> supported);

/// The choices that do not depend on the model.
struct Settings {
  explicit Settings(const CompileOptions &options);

  Machine machine;
  std::string precision;
  /// Without `clipped`, which depends on the model.
  UpdateOptions update;
  std::optional<ServerOptions> servers;
  std::optional<ExchangeOptions> exchange;
  bool isEager;
  std::string recompute;
};

/// How much data one rank's share of an optimizer step holds, and a
/// micro-batch.
struct Bounds {
  Bounds(const CompileOptions &options, const Limits &limits);

  /// `B`, `S`, `T` and those of `P`, `L` and `U` that the task has.
  std::vector<train::Symbol> getSymbols() const;
  /// What a search for a budget lowers: the examples in a micro-batch, or if
  /// `isCutByTokens` its tokens, in units of the longest example.
  int64_t getSize() const {
    return isCutByTokens ? llvm::divideCeilSigned(tokens, length) : examples;
  }
  /// The same for a whole batch.
  int64_t getBatchSize() const {
    return isCutByTokens ? llvm::divideCeilSigned(batchTokens, length)
                         : batchSize;
  }
  /// Whether a batch can need more than one micro-batch.
  bool accumulates() const {
    return tokens < mostTokens || examples < batchSize;
  }

  /// The most micro-batches that a batch can need.
  int64_t countPasses() const {
    return accumulates() ? llvm::divideCeilSigned(
                               batchSize, std::clamp<int64_t>(tokens / length,
                                                              1, examples))
                         : 1;
  }

  /// Tokens are counted on each side of a translation.
  int64_t batchSize, batchTokens, examples, length, tokens;
  /// Under a token budget, a rank's share of the examples can have more tokens
  /// than the `batchTokens` that it is likely to.
  int64_t mostTokens;
  int64_t ranks, globalBatchSize;
  /// What generation can hold at once.
  int64_t cacheTokens, hypotheses;
  bool translates, isCutByTokens;
  /// Most predictions in one example, or 0 if the task has none.
  int64_t predictions = 0;
  /// The sizes of a custom model's sequences.
  std::vector<train::Symbol> ofFields;
};

StepOptions getStepOptions(const Settings &settings, const Bounds &bounds);

} // namespace cogway::driver

#endif // COGWAY_LIB_DRIVER_SETTINGS_H
