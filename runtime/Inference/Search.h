// The ways to choose the tokens that follow some prompts.

#ifndef COGWAY_RUNTIME_INFERENCE_SEARCH_H
#define COGWAY_RUNTIME_INFERENCE_SEARCH_H

#include "runtime/Model/Decoder.h"
#include "runtime/Support/Random.h"

#include <functional>

namespace cogway::runtime {

/// What may be generated. An id that is negative is absent.
struct Constraints {
  /// At least 1.
  int64_t mostTokens;
  /// Every token is below this.
  int64_t choices;
  /// Ends a sequence, and is part of it.
  int32_t end = -1;
  int32_t forcedFirst = -1;
  int32_t banned = -1;
};

/// Draws from the softmax of `logits / temperature`, among the `topK` largest
/// if that is not 0. At temperature 0 it takes the first of the largest.
int32_t sampleToken(std::span<const float> logits, double temperature,
                    int64_t topK, Random &random);

/// Takes one token at a time. `choose` gets the prompt's index and the logits,
/// and `emit` the index and the token.
void searchInTurn(
    Decoder &decoder, std::span<const Tokens> prompts,
    const Constraints &constraints,
    const std::function<int32_t(size_t, std::span<const float>)> &choose,
    const std::function<void(size_t, int32_t)> &emit);

/// For each prompt, the sequence with the highest log-probability over its
/// length to the power `lengthPenalty`, among those that `beams` hypotheses
/// find.
std::vector<Tokens> searchBeams(Decoder &decoder,
                                std::span<const Tokens> prompts,
                                const Constraints &constraints, int64_t beams,
                                double lengthPenalty);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_INFERENCE_SEARCH_H
