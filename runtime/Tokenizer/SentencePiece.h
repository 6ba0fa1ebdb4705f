// Cuts text into the pieces of a SentencePiece model, as that library does.
// Debian has no archive of it to link into a training binary.

#ifndef COGWAY_RUNTIME_TOKENIZER_SENTENCEPIECE_H
#define COGWAY_RUNTIME_TOKENIZER_SENTENCEPIECE_H

#include "runtime/Tokenizer/AddedTokens.h"
#include "runtime/Tokenizer/CharacterMap.h"
#include "runtime/Tokenizer/Models.h"
#include "runtime/Tokenizer/PieceModel.h"

namespace cogway::runtime {

/// Threads may share one.
class SentencePiece {
public:
  explicit SentencePiece(PieceModel model);

  /// All the pieces.
  const SharedVocabulary &getVocabulary() const { return vocabulary; }
  int32_t getUnknownId() const { return unknownId; }

  /// If `segment` continues a word, spaces at its start count as they would
  /// there.
  std::string normalize(Segment segment) const;
  /// Whether each marked word of normalized text can be encoded alone.
  bool keepsWordsApart() const { return isWordwise; }
  /// Takes normalized text. Passes on each piece's id, with its text for the
  /// sake of unknown ones.
  void encode(std::string_view text,
              const std::function<void(int32_t, std::string_view)> &emit) const;

  /// Appends what a piece spells. It need not be one of this model's.
  void spell(std::string_view piece, std::string &text) const;

private:
  void addPiece(int32_t id);
  std::vector<Symbol> cutByMerging(std::string_view text) const;

  PieceModel model;
  CharacterMap characterMap;
  SharedVocabulary vocabulary;
  /// The pieces that text can match.
  Vocabulary matchable;
  /// By id.
  std::vector<float> scores;
  /// These are neither normalized nor merged.
  AddedTokens userDefined;
  int32_t unknownId = kNoId;
  float lowestScore = 0;
  bool isWordwise;
};

/// Removes a code such as ">>fr<<" from the start of a text for Marian, and
/// returns it. Empty if there is none.
std::string_view takeLanguageCode(std::string_view &text);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_SENTENCEPIECE_H
