#include "runtime/Inference/Generate.h"

#include "runtime/ABI/Names.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace cogway::runtime {

int32_t sampleToken(std::span<const float> logits, double temperature,
                    int64_t topK, Random &random) {
  auto largest = std::ranges::max_element(logits);
  if (!std::isfinite(*largest) ||
      std::ranges::any_of(logits, [](float x) { return std::isnan(x); }))
    fail("the model's logits are not finite");
  if (temperature == 0)
    return static_cast<int32_t>(largest - logits.begin());

  std::vector<int32_t> candidates(logits.size());
  std::iota(candidates.begin(), candidates.end(), 0);
  if (topK > 0 && topK < std::ssize(candidates)) {
    // Ties go to the lower id, so every standard library gives one order.
    std::ranges::partial_sort(
        candidates, candidates.begin() + topK, {},
        [&](int32_t token) { return std::pair(-logits[token], token); });
    candidates.resize(topK);
  }

  std::vector<double> cumulative;
  cumulative.reserve(candidates.size());
  double total = 0;
  for (int32_t token : candidates) {
    total += std::exp((logits[token] - *largest) / temperature);
    cumulative.push_back(total);
  }
  auto drawn = std::upper_bound(cumulative.begin(), cumulative.end() - 1,
                                random.nextFraction() * total);
  return candidates[drawn - cumulative.begin()];
}

std::vector<int32_t> readPrompt(const Model &model, const RunOptions &options) {
  if (!model.canDecode())
    fail("this model cannot generate: its program has no '{}' entry point",
         abi::entry::kDecode);
  DataRules rules = model.getDataRules();
  std::vector<int32_t> tokens = options.promptIds;
  if (options.prompt) {
    if (rules.hasTokenizer)
      fail("this model has a tokenizer, and tokenizing text is not supported "
           "yet. Use --prompt-ids");
    for (uint8_t byte : *options.prompt)
      tokens.push_back(byte);
  }
  if (tokens.empty())
    fail("there is nothing to continue: give --prompt or --prompt-ids at least "
         "one token");
  for (int32_t token : tokens)
    if (token < 0 || token >= rules.vocabularySize)
      fail("token id {} in the prompt is out of range for a vocabulary of {}",
           token, rules.vocabularySize);
  return tokens;
}

void generate(Model &model, std::vector<int32_t> tokens,
              const RunOptions &options) {
  bool isText = options.prompt.has_value();
  DataRules rules = model.getDataRules();
  // A token has to be one that can be fed back, and in text it has to be a
  // byte.
  int64_t choices = std::min(rules.classCount, rules.vocabularySize);
  if (isText)
    choices = std::min<int64_t>(choices, UINT8_MAX + 1);
  // Nothing follows the last position in training, so it has learnt nothing.
  int64_t longest = std::max<int64_t>(rules.maxLength - 1, 1);

  Random random(options.seed, Random::Use::Sampling);
  printResult(isText ? *options.prompt
                     : fmt::format("[{}", fmt::join(tokens, ", ")));
  for (int64_t count = 0; count < options.maxNewTokens; ++count) {
    auto window = std::span(tokens).last(std::min(std::ssize(tokens), longest));
    int32_t token = sampleToken(model.decode(window).first(choices),
                                options.temperature, options.topK, random);
    tokens.push_back(token);
    printResult(isText ? std::string(1, static_cast<char>(token))
                       : fmt::format(", {}", token));
  }
  printResult(isText ? "\n" : "]\n");
}

} // namespace cogway::runtime
