// Cuts text into the pieces of a SentencePiece model, as that library does.
// Debian has no archive of it to link into a training binary.

#ifndef COGWAY_RUNTIME_TOKENIZER_SENTENCEPIECE_H
#define COGWAY_RUNTIME_TOKENIZER_SENTENCEPIECE_H

#include "runtime/Tokenizer/AddedTokens.h"
#include "runtime/Tokenizer/CharacterMap.h"
#include "runtime/Tokenizer/Merger.h"
#include "runtime/Tokenizer/PieceModel.h"

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace cogway::runtime {

/// Only one thread may use it at a time.
class SentencePiece {
public:
  explicit SentencePiece(PieceModel model);
  SentencePiece(const SentencePiece &) = delete;
  SentencePiece &operator=(const SentencePiece &) = delete;

  const std::vector<Piece> &getPieces() const { return model.pieces; }
  int32_t getUnknownId() const { return unknownId; }

  /// Passes on each piece's id, with its text for the sake of unknown ones.
  /// Fails unless `text` is UTF-8. If it `continues` a word, spaces at its
  /// start count as they would there.
  void encode(std::string_view text, bool continues,
              const std::function<void(int32_t, std::string_view)> &emit);

  /// Appends what a piece spells. It need not be one of this model's.
  void spell(std::string_view piece, std::string &text) const;

private:
  void addPiece(int32_t id);
  /// Of a piece that text can match. Otherwise `kNoId`.
  int32_t findId(std::string_view text) const;
  std::string normalize(std::string_view text, bool continues) const;
  std::vector<Symbol> cutByScores(std::string_view text) const;
  std::vector<Symbol> cutByMerging(std::string_view text);
  void splitCharacters(std::string_view word,
                       std::vector<Symbol> &symbols) const;
  std::optional<Merger::Merge> findMerge(int32_t left, int32_t right,
                                         std::string_view joined) const;

  static constexpr int32_t kNoId = -1;

  PieceModel model;
  CharacterMap characterMap;
  /// The keys point into `model`. A unigram model also has each piece's
  /// prefixes here, with `kNoId`, so that a search knows when to stop.
  std::unordered_map<std::string_view, int32_t> ids;
  /// What the control, unknown and byte pieces spell.
  std::unordered_map<std::string_view, std::string> reserved;
  /// These are neither normalized nor merged.
  AddedTokens userDefined;
  std::array<int32_t, UINT8_MAX + 1> byteIds{};
  int32_t unknownId = kNoId;
  float lowestScore = 0;
  /// Whether no piece has a space but at its start.
  bool keepsWordsApart = true;
  Merger merger;
};

/// Removes a code such as ">>fr<<" from the start of a text for Marian, and
/// returns it. Empty if there is none.
std::string_view takeLanguageCode(std::string_view &text);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_SENTENCEPIECE_H
