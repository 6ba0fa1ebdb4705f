// Tokens that are found in a text before it is split into words.

#ifndef COGWAY_RUNTIME_TOKENIZER_ADDEDTOKENS_H
#define COGWAY_RUNTIME_TOKENIZER_ADDEDTOKENS_H

#include <bitset>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace cogway::runtime {

struct AddedToken {
  std::string text;
  int32_t id;
  /// Whether it is looked for in the normalized text, rather than the raw one.
  bool isNormalized;
  /// Masking leaves special tokens alone, and decoding leaves them out.
  bool isSpecial;
  /// Whether it takes the white space on that side with it.
  bool stripsLeft = false;
  bool stripsRight = false;
};

class AddedTokens {
public:
  AddedTokens() = default;
  /// Keeps those of `all` that belong to that stage.
  AddedTokens(const std::vector<AddedToken> &all, bool isNormalized);

  /// The longest token that `text` starts with, or null.
  const AddedToken *match(std::string_view text) const;

  /// Appends the ids of the tokens in `text`, and in their turn passes the
  /// parts between them to `appendPlain`.
  void split(std::string_view text, std::vector<int32_t> &ids,
             const std::function<void(std::string_view)> &appendPlain) const;

  /// Whether a token in `text` spans `place`, or ends there.
  bool reaches(std::string_view text, size_t place) const;

private:
  /// Longest first.
  std::vector<AddedToken> tokens;
  std::bitset<UINT8_MAX + 1> firstBytes;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_ADDEDTOKENS_H
