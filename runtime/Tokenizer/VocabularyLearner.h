// Learns one SentencePiece vocabulary for both sides of a translation.

#ifndef COGWAY_RUNTIME_TOKENIZER_VOCABULARYLEARNER_H
#define COGWAY_RUNTIME_TOKENIZER_VOCABULARYLEARNER_H

#include "runtime/Data/Rules.h"
#include "runtime/Tokenizer/LearnMerges.h"
#include "runtime/Tokenizer/PieceModel.h"

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace cogway::runtime {

/// The model is BPE over the characters of the text, which it does not
/// normalize but for spaces. The result is a pure function of the texts in
/// their order. Memory grows with the vocabulary, and not with the text.
class VocabularyLearner {
public:
  /// Fails unless `special` names an end token, and all its ids are below
  /// `size`.
  VocabularyLearner(int64_t size, const SpecialTokens &special);

  /// Fails unless `text` is UTF-8.
  void add(std::string_view text);

  /// The files of a Marian tokenizer with at most `size` ids, and a piece for
  /// every character. Fails if there is no room for those. Call it once.
  FileSet learn();

private:
  void countWord(const std::string &word);
  std::vector<Piece> listPieces();
  std::string describeRoles() const;

  int64_t size;
  SpecialTokens special;
  /// The special tokens' texts, by id.
  std::map<int32_t, std::string> reserved;
  std::set<std::string> languageCodes;
  /// By code point.
  std::vector<bool> hasCharacter;
  WordCounts words;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_VOCABULARYLEARNER_H
