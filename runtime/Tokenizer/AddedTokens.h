// Tokens that are found in a text before it is split into words.

#ifndef COGWAY_RUNTIME_TOKENIZER_ADDEDTOKENS_H
#define COGWAY_RUNTIME_TOKENIZER_ADDEDTOKENS_H

#include "runtime/Tokenizer/Segment.h"
#include "runtime/Tokenizer/Vocabulary.h"

#include <bitset>
#include <functional>

namespace cogway::runtime {

struct AddedToken {
  std::string text;
  int32_t id;
  /// Whether it is looked for in the normalized text, rather than the raw one.
  bool isNormalized = false;
  /// Masking leaves special tokens alone, and decoding leaves them out.
  bool isSpecial = false;
  /// Whether it takes the white space on that side with it.
  bool stripsLeft = false;
  bool stripsRight = false;
  /// Whether it counts only where it is no part of a longer word.
  bool isWholeWord = false;
};

class AddedTokens {
public:
  void add(const AddedToken &token);

  /// The longest token that `text` starts with, or null.
  const AddedToken *match(std::string_view text) const;

  /// Appends the ids of the tokens in `segment`, and in their turn passes the
  /// parts between them to `appendPlain`.
  void split(Segment segment, std::vector<int32_t> &ids,
             const std::function<void(Segment)> &appendPlain) const;

private:
  std::vector<AddedToken> tokens;
  /// Its ids index `tokens`.
  Vocabulary indices;
  std::bitset<UINT8_MAX + 1> firstBytes;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_ADDEDTOKENS_H
