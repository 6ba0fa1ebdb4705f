// Turns tokenized sentences into examples.

#ifndef COGWAY_RUNTIME_DATA_SENTENCES_H
#define COGWAY_RUNTIME_DATA_SENTENCES_H

#include "runtime/Data/Example.h"
#include "runtime/Support/Random.h"
#include "runtime/Tokenizer/Tokenizer.h"

#include <cstdint>
#include <span>

namespace cogway::runtime {

using TokenSpan = std::span<const int32_t>;

inline const Template &getTemplate(const Tokenizer &tokenizer, bool isPair) {
  return isPair ? tokenizer.getPairTemplate() : tokenizer.getSingleTemplate();
}

/// The sentences in the tokenizer's template: that for one, if `second` is
/// empty. The example has types only if the model has several.
Example joinSentences(const Tokenizer &tokenizer, TokenSpan first,
                      TokenSpan second, int64_t tokenTypeCount);

/// Cuts the ends off, the longer sentence's first, until the two have at most
/// `limit` tokens. Returns whether it cut any.
bool truncateLongestFirst(TokenSpan &first, TokenSpan &second, size_t limit);

/// Chooses 15% of the tokens that are not special, at least one and at most
/// `limit`, as predictions. Of those, 80% become the mask token, 10% become a
/// random token and 10% stay.
void drawMasks(Example &example, const Tokenizer &tokenizer, int64_t limit,
               Random &random);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_DATA_SENTENCES_H
