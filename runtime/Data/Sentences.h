// Turns tokenized sentences into BERT's examples.

#ifndef COGWAY_RUNTIME_DATA_SENTENCES_H
#define COGWAY_RUNTIME_DATA_SENTENCES_H

#include "runtime/Data/Example.h"
#include "runtime/Support/Random.h"
#include "runtime/Tokenizer/WordPiece.h"

#include <cstdint>
#include <span>

namespace cogway::runtime {

using Tokens = std::span<const int32_t>;

/// The tokens that `joinSentences` adds.
inline int64_t countMarkers(bool isPair) { return isPair ? 3 : 2; }

/// "[CLS] first [SEP]", and then "second [SEP]" unless that is empty.
Example joinSentences(const WordPiece &tokenizer, Tokens first, Tokens second);

/// Cuts the ends off, the longer sentence's first, until the two have at most
/// `limit` tokens. Returns whether it cut any.
bool truncateLongestFirst(Tokens &first, Tokens &second, size_t limit);

/// Chooses 15% of the tokens that are not special, at least one and at most
/// `limit`, as predictions. Of those, 80% become the mask token, 10% become a
/// random token and 10% stay.
void drawMasks(Example &example, const WordPiece &tokenizer, int64_t limit,
               Random &random);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_DATA_SENTENCES_H
