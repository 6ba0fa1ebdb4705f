// The replacements of a SentencePiece normalizer, such as NFKC's.

#ifndef COGWAY_RUNTIME_TOKENIZER_CHARACTERMAP_H
#define COGWAY_RUNTIME_TOKENIZER_CHARACTERMAP_H

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cogway::runtime {

class CharacterMap {
public:
  /// Takes a `precompiled_charsmap`. An empty one replaces nothing.
  explicit CharacterMap(std::string_view bytes);

  /// If a rule matches the start of `text`, removes the longest match and
  /// returns its replacement.
  std::optional<std::string_view> takeMatch(std::string_view &text) const {
    return take(text, /*isGreedy=*/true);
  }
  /// The replacement of the shortest match at the start of `text`, if any.
  std::optional<std::string_view> findShortest(std::string_view text) const {
    return take(text, /*isGreedy=*/false);
  }

private:
  std::optional<std::string_view> take(std::string_view &text,
                                       bool isGreedy) const;
  uint32_t getUnit(uint32_t index) const;

  /// A double-array trie in the layout of Darts-clone.
  std::vector<uint32_t> units;
  /// The trie's values are offsets into this. A null byte ends each string.
  std::string replacements;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_CHARACTERMAP_H
