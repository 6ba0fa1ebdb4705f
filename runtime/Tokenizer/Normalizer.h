// BERT's treatment of Unicode text, as the `tokenizers` package does it.

#ifndef COGWAY_RUNTIME_TOKENIZER_NORMALIZER_H
#define COGWAY_RUNTIME_TOKENIZER_NORMALIZER_H

#include <string>
#include <string_view>
#include <vector>

namespace cogway::runtime {

/// The package's `BertNormalizer`.
struct Normalizer {
  /// Drops control characters, and turns all white space into spaces.
  bool cleansText = true;
  /// Makes a word of each CJK ideograph.
  bool splitsIdeographs = true;
  bool stripsAccents = true;
  bool lowersCase = true;

  /// Fails unless `text` is UTF-8.
  std::string apply(std::string_view text) const;
};

/// The package's `BertPreTokenizer`: white space ends a word, and each
/// punctuation mark is a word of its own. The words point into `text`.
std::vector<std::string_view> splitWords(std::string_view text);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_NORMALIZER_H
