// Grows hypotheses from some prompts, a token at a time.

#ifndef COGWAY_RUNTIME_MODEL_DECODER_H
#define COGWAY_RUNTIME_MODEL_DECODER_H

#include "runtime/Model/Model.h"

namespace cogway::runtime {

using Tokens = std::vector<int32_t>;

/// A prompt is a text's beginning for a language model, and a source for a
/// translation.
///
/// Rows of the cache are handed out in turn and never move: each hypothesis
/// lists its own, and shares its ancestors'. A model with no cache, or a text
/// that has outgrown the model's window, takes a pass over each whole context.
class Decoder {
public:
  struct Hypothesis {
    size_t prompt;
    /// What has been generated.
    Tokens tokens;
    std::vector<int32_t> rows;
  };

  /// A hypothesis, by its index, with one more token.
  struct Successor {
    size_t parent;
    int32_t token;
  };

  /// Fails if the model cannot generate.
  explicit Decoder(Model &model);

  /// The most tokens that a prompt can get, if `wanted` are asked for.
  int64_t limitNewTokens(int64_t wanted) const;
  /// How many of the first `prompts` can be decoded together. Fails if not even
  /// one can.
  size_t countFitting(std::span<const Tokens> prompts, int64_t beams,
                      int64_t newTokens) const;

  /// Starts over, with an empty hypothesis for each of `prompts`, which must
  /// outlast the hypotheses.
  void start(std::span<const Tokens> prompts);
  /// Replaces the hypotheses with `successors`, which are in order of prompt.
  void extend(std::span<const Successor> successors);

  std::span<const Hypothesis> getHypotheses() const { return hypotheses; }
  /// Of each token that could follow that hypothesis.
  std::span<const float> getLogProbabilities(size_t hypothesis) const;

private:
  /// The generated side's tokens before any are generated.
  int64_t getStartLength(const Tokens &prompt) const;
  void runOnContexts();
  void runOnNewTokens();

  Model &model;
  Executor &executor;
  DataRules rules;
  bool translates;
  /// The most tokens of the generated side that the model sees.
  int64_t window;
  /// A row of logits, which may have more classes than can be fed back.
  int64_t width = 0;
  /// 0 without a cache.
  int64_t cacheRows = 0;

  std::span<const Tokens> prompts;
  std::vector<Hypothesis> hypotheses;
  bool isCached = false;
  int32_t usedRows = 0;
  std::vector<float> logProbabilities;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_MODEL_DECODER_H
