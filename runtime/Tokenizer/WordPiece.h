// BERT's tokenizer.

#ifndef COGWAY_RUNTIME_TOKENIZER_WORDPIECE_H
#define COGWAY_RUNTIME_TOKENIZER_WORDPIECE_H

#include "runtime/Tokenizer/AddedTokens.h"
#include "runtime/Tokenizer/Normalizer.h"

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace cogway::runtime {

/// All that the files of a tokenizer say.
struct WordPieceSpec {
  Normalizer normalizer;
  std::unordered_map<std::string, int32_t> vocabulary;
  std::vector<AddedToken> addedTokens;
  /// Marks a piece that does not start its word.
  std::string continuationPrefix = "##";
  /// A word of more characters is unknown.
  int64_t longestWord = 100;
  std::string unknownToken = "[UNK]";
  std::string startToken = "[CLS]";
  std::string separatorToken = "[SEP]";
  std::string maskToken = "[MASK]";
};

class WordPiece {
public:
  /// Fails if the unknown, start or separator token is not in the vocabulary.
  explicit WordPiece(WordPieceSpec spec);

  /// The ids of `text`, with no start or separator. Fails unless it is UTF-8.
  std::vector<int32_t> encode(std::string_view text) const;

  /// Every id is below this.
  int32_t size() const { return idCount; }
  int32_t getStartId() const { return startId; }
  int32_t getSeparatorId() const { return separatorId; }
  /// Fails if there is no such token.
  int32_t getMaskId() const { return getId(spec.maskToken); }
  bool isSpecial(int32_t id) const;

private:
  int32_t getId(const std::string &token) const;
  void appendWord(std::string_view word, std::vector<int32_t> &ids) const;

  WordPieceSpec spec;
  AddedTokens rawTokens;
  AddedTokens normalizedTokens;
  int32_t idCount = 0;
  int32_t unknownId;
  int32_t startId;
  int32_t separatorId;
  /// Sorted.
  std::vector<int32_t> specialIds;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_WORDPIECE_H
