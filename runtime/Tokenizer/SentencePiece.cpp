#include "runtime/Tokenizer/SentencePiece.h"

#include "runtime/Tokenizer/Components.h"
#include "runtime/Tokenizer/Decoder.h"
#include "runtime/Tokenizer/Splitter.h"
#include "runtime/Tokenizer/Unicode.h"

#include <algorithm>

namespace cogway::runtime {

/// For each byte of a user-defined piece after the first. Others score below 0.
static constexpr float kUserDefinedBonus = 0.1F;

// A unigram model's ties hang on the sums from the start of the text.
SentencePiece::SentencePiece(PieceModel given)
    : model(std::move(given)), characterMap(model.characterMap),
      isWordwise(model.isBpe) {
  auto all = std::make_shared<Vocabulary>();
  for (int32_t id = 0; id < std::ssize(model.pieces); ++id) {
    if (!isUtf8(model.pieces[id].text))
      fail("it is not a SentencePiece model: piece {} is not UTF-8", id);
    all->add(model.pieces[id].text, id);
    addPiece(id);
  }
  vocabulary = all;
  isWordwise &= matchable.find(kSpaceMark) != kNoId;
  if (unknownId == kNoId)
    fail("it is not a SentencePiece model: it has no unknown piece");
  for (int byte = 0; model.fallsBackToBytes && byte <= UINT8_MAX; ++byte)
    if (all->find(spellFallback(byte)) == kNoId)
      fail("it sets byte_fallback, but lacks a piece for some byte");
}

void SentencePiece::addPiece(int32_t id) {
  const Piece &piece = model.pieces[id];
  scores.push_back(piece.score);
  switch (piece.type) {
  case Piece::Type::UserDefined:
    userDefined.add({piece.text, id});
    scores.back() =
        kUserDefinedBonus * static_cast<float>(piece.text.size() - 1);
    [[fallthrough]];
  case Piece::Type::Normal:
    lowestScore = std::min(lowestScore, scores.back());
    matchable.add(piece.text, id);
    isWordwise &= getFirstMarkedWord(piece.text) == piece.text;
    return;
  case Piece::Type::Unknown:
    unknownId = id;
    return;
  case Piece::Type::Control:
    return;
  case Piece::Type::Unused:
    if (model.isBpe)
      fail("unused pieces, such as '{}', are not supported in a bpe model",
           piece.text);
    return;
  case Piece::Type::Byte:
    if (parseFallback(piece.text))
      return;
  }
  fail("it is not a SentencePiece model: piece {} has a wrong type", id);
}

std::string SentencePiece::normalize(Segment segment) const {
  std::string_view text = segment.text;
  std::string normal;
  if (model.addsSpace && !segment.continues() && !text.empty())
    normal = kSpaceMark;
  bool dropsSpace = model.squeezesSpaces && !segment.continues();
  while (!text.empty()) {
    std::string_view part;
    if (const AddedToken *piece = userDefined.match(text)) {
      part = piece->text;
      text.remove_prefix(part.size());
    } else if (auto replacement = characterMap.takeMatch(text)) {
      part = *replacement;
    } else {
      part = getFirstCharacter(text);
      text.remove_prefix(part.size());
    }
    while (dropsSpace && part.starts_with(' '))
      part.remove_prefix(1);
    for (char byte : part) {
      if (byte == ' ')
        normal += kSpaceMark;
      else
        normal += byte;
      dropsSpace = model.squeezesSpaces && byte == ' ';
    }
  }
  while (model.squeezesSpaces && normal.ends_with(kSpaceMark))
    normal.resize(normal.size() - kSpaceMark.size());
  return normal;
}

std::vector<Symbol> SentencePiece::cutByMerging(std::string_view text) const {
  std::vector<Symbol> symbols;
  for (std::string_view rest = text; !rest.empty();) {
    const AddedToken *piece = userDefined.match(rest);
    std::string_view first = piece ? piece->text : getFirstCharacter(rest);
    int32_t id = matchable.find(first);
    symbols.push_back(
        {id == kNoId ? unknownId : id, static_cast<int32_t>(first.size())});
    rest.remove_prefix(first.size());
  }
  mergeSymbols(text, symbols,
               [&](int32_t left, int32_t right,
                   std::string_view joined) -> std::optional<Merge> {
                 int32_t id = matchable.find(joined);
                 if (id == kNoId ||
                     model.pieces[left].type == Piece::Type::UserDefined ||
                     model.pieces[right].type == Piece::Type::UserDefined)
                   return std::nullopt;
                 return Merge{-scores[id], id};
               });
  return symbols;
}

void SentencePiece::encode(
    std::string_view text,
    const std::function<void(int32_t, std::string_view)> &emit) const {
  std::vector<Symbol> symbols =
      model.isBpe ? cutByMerging(text)
                  : cutByScores<float>(text, matchable, scores, unknownId,
                                       lowestScore - kUnknownPenalty);
  fuseUnknown(symbols, unknownId);
  for (auto [id, size] : symbols) {
    std::string_view piece = text.substr(0, size);
    text.remove_prefix(size);
    if (std::vector<Symbol> bytes; id == unknownId && model.fallsBackToBytes &&
                                   fallBackToBytes(*vocabulary, piece, bytes))
      for (Symbol byte : bytes)
        emit(byte.id, vocabulary->getToken(byte.id));
    else
      emit(id, piece);
  }
}

void SentencePiece::spell(std::string_view piece, std::string &text) const {
  int32_t id = vocabulary->find(piece);
  Piece::Type type = id == kNoId ? Piece::Type::Normal : model.pieces[id].type;
  if (type == Piece::Type::Unknown || type == Piece::Type::Control)
    return;
  if (type == Piece::Type::Byte) {
    text += static_cast<char>(*parseFallback(piece));
    return;
  }
  if (text.empty() && piece.starts_with(kSpaceMark) &&
      (model.addsSpace || model.squeezesSpaces))
    piece.remove_prefix(kSpaceMark.size());
  appendReplacing(text, piece, kSpaceMark, " ");
}

std::string_view takeLanguageCode(std::string_view &text) {
  size_t end =
      text.starts_with(">>") ? text.find("<<") : std::string_view::npos;
  if (end == std::string_view::npos)
    return {};
  std::string_view code = text.substr(0, end + 2);
  text.remove_prefix(code.size());
  return code;
}

} // namespace cogway::runtime
