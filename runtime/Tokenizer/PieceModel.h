// The file of a SentencePiece model: the part of `sentencepiece_model.proto`
// that decides ids.

#ifndef COGWAY_RUNTIME_TOKENIZER_PIECEMODEL_H
#define COGWAY_RUNTIME_TOKENIZER_PIECEMODEL_H

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cogway::runtime {

struct Piece {
  enum class Type : uint8_t {
    Normal = 1,
    Unknown,
    Control,
    UserDefined,
    Unused,
    Byte
  };

  std::string text;
  float score = 0;
  Type type = Type::Normal;
};

struct PieceModel {
  /// By id.
  std::vector<Piece> pieces;
  /// Otherwise it is a unigram model.
  bool isBpe = false;
  /// Whether an unknown character becomes its bytes.
  bool fallsBackToBytes = false;

  /// The normalizer's replacements, as a trie and its strings. May be empty.
  std::string characterMap;
  bool addsSpace = true;
  bool squeezesSpaces = true;

  /// Fails if `bytes` is no model, or names what is not supported.
  static PieceModel parse(std::string_view bytes);
  std::string serialize() const;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_PIECEMODEL_H
