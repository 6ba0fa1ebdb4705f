// Continues a prompt, one token at a time.

#ifndef COGWAY_RUNTIME_INFERENCE_GENERATE_H
#define COGWAY_RUNTIME_INFERENCE_GENERATE_H

#include "runtime/Command/Options.h"
#include "runtime/Model/Model.h"
#include "runtime/Support/Random.h"

#include <cstdint>
#include <span>
#include <vector>

namespace cogway::runtime {

/// Draws from the softmax of `logits / temperature`, among the `topK` largest
/// if that is not 0. At temperature 0 it takes the first of the largest.
int32_t sampleToken(std::span<const float> logits, double temperature,
                    int64_t topK, Random &random);

/// The tokens of `--prompt` or `--prompt-ids`. Fails if the model cannot
/// continue them.
std::vector<int32_t> readPrompt(const Model &model, const RunOptions &options);

/// Prints `tokens` and then their continuation, as it is made: as text after
/// `--prompt`, and as a JSON list after `--prompt-ids`.
void generate(Model &model, std::vector<int32_t> tokens,
              const RunOptions &options);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_INFERENCE_GENERATE_H
