#include "runtime/Tokenizer/SentencePiece.h"

#include "runtime/Support/Error.h"
#include "runtime/Tokenizer/Unicode.h"

#include <algorithm>
#include <charconv>

namespace cogway::runtime {

/// How far below the worst piece an unknown character scores.
static constexpr float kUnknownPenalty = 10;
/// For each byte of a user-defined piece after the first. Others score below 0.
static constexpr float kUserDefinedBonus = 0.1F;

SentencePiece::SentencePiece(PieceModel given)
    : model(std::move(given)), characterMap(model.characterMap),
      merger(std::bind_front(&SentencePiece::splitCharacters, this),
             std::bind_front(&SentencePiece::findMerge, this)) {
  byteIds.fill(kNoId);
  std::vector<AddedToken> whole;
  for (int32_t id = 0; id < std::ssize(model.pieces); ++id) {
    addPiece(id);
    if (model.pieces[id].type == Piece::Type::UserDefined)
      whole.push_back({model.pieces[id].text, id, false, false});
  }
  userDefined = AddedTokens(whole, false);
  if (unknownId == kNoId)
    fail("it is not a SentencePiece model: it has no unknown piece");
  if (model.fallsBackToBytes && std::ranges::count(byteIds, kNoId) != 0)
    fail("it sets byte_fallback, but lacks a piece for some byte");
}

void SentencePiece::addPiece(int32_t id) {
  const Piece &piece = model.pieces[id];
  std::string_view text = piece.text;
  switch (piece.type) {
  case Piece::Type::Normal:
    lowestScore = std::min(lowestScore, piece.score);
    [[fallthrough]];
  case Piece::Type::UserDefined:
    ids[text] = id;
    keepsWordsApart &= text.find(kSpaceMark, 1) == std::string_view::npos;
    while (!model.isBpe && !text.empty()) {
      ids.emplace(text, kNoId);
      text.remove_suffix(getLastCharacter(text).size());
    }
    return;
  case Piece::Type::Unknown:
    unknownId = id;
    [[fallthrough]];
  case Piece::Type::Control:
    reserved[text] = "";
    return;
  case Piece::Type::Unused:
    if (model.isBpe)
      fail("unused pieces, such as '{}', are not supported in a bpe model",
           text);
    return;
  case Piece::Type::Byte:
    if (uint8_t byte = 0;
        text.starts_with("<0x") &&
        std::from_chars(text.begin() + 3, text.end(), byte, 16).ec ==
            std::errc()) {
      byteIds[byte] = id;
      reserved[text] = std::string(1, static_cast<char>(byte));
      return;
    }
  }
  fail("it is not a SentencePiece model: piece {} has a wrong type", id);
}

int32_t SentencePiece::findId(std::string_view text) const {
  auto entry = ids.find(text);
  return entry == ids.end() ? kNoId : entry->second;
}

std::string SentencePiece::normalize(std::string_view text,
                                     bool continues) const {
  std::string normal;
  if (model.addsSpace && !continues && !text.empty())
    normal = kSpaceMark;
  bool dropsSpace = model.squeezesSpaces && !continues;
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

/// Viterbi's algorithm. Ties go as in the library, whose sums are floats too.
std::vector<Symbol> SentencePiece::cutByScores(std::string_view text) const {
  struct Path {
    float score = 0;
    Symbol last{kNoId, 0};
  };
  // The best way to cut the text up to each byte.
  std::vector<Path> best(text.size() + 1);
  for (size_t start = 0; start < text.size();) {
    auto offer = [&](int32_t id, size_t size, float score) {
      score += best[start].score;
      if (Path &path = best[start + size];
          path.last.size == 0 || score > path.score)
        path = {score, {id, static_cast<int32_t>(size)}};
    };
    std::string_view rest = text.substr(start);
    std::string_view first = getFirstCharacter(rest);
    for (size_t size = 0; size < rest.size();) {
      size += getFirstCharacter(rest.substr(size)).size();
      auto entry = ids.find(rest.substr(0, size));
      if (entry == ids.end())
        break;
      if (int32_t id = entry->second; id != kNoId)
        offer(id, size,
              model.pieces[id].type == Piece::Type::UserDefined
                  ? kUserDefinedBonus * static_cast<float>(size - 1)
                  : model.pieces[id].score);
    }
    if (findId(first) == kNoId)
      offer(unknownId, first.size(), lowestScore - kUnknownPenalty);
    start += first.size();
  }

  std::vector<Symbol> symbols;
  for (size_t end = text.size(); end > 0; end -= symbols.back().size)
    symbols.push_back(best[end].last);
  std::ranges::reverse(symbols);
  return symbols;
}

void SentencePiece::splitCharacters(std::string_view word,
                                    std::vector<Symbol> &symbols) const {
  while (!word.empty()) {
    const AddedToken *piece = userDefined.match(word);
    std::string_view text = piece ? piece->text : getFirstCharacter(word);
    int32_t id = findId(text);
    symbols.push_back(
        {id == kNoId ? unknownId : id, static_cast<int32_t>(text.size())});
    word.remove_prefix(text.size());
  }
}

std::optional<Merger::Merge>
SentencePiece::findMerge(int32_t left, int32_t right,
                         std::string_view joined) const {
  int32_t id = findId(joined);
  if (id == kNoId || model.pieces[left].type == Piece::Type::UserDefined ||
      model.pieces[right].type == Piece::Type::UserDefined)
    return std::nullopt;
  return Merger::Merge{-model.pieces[id].score, id};
}

std::vector<Symbol> SentencePiece::cutByMerging(std::string_view text) {
  std::vector<Symbol> symbols;
  while (!text.empty()) {
    // Words recur, so the merger remembers them.
    std::string_view word =
        keepsWordsApart ? text.substr(0, text.find(kSpaceMark, 1)) : text;
    std::ranges::copy(merger.apply(word), std::back_inserter(symbols));
    text.remove_prefix(word.size());
  }
  return symbols;
}

void SentencePiece::encode(
    std::string_view text, bool continues,
    const std::function<void(int32_t, std::string_view)> &emit) {
  checkUtf8(text);
  std::string normal = normalize(text, continues);
  std::vector<Symbol> symbols =
      model.isBpe ? cutByMerging(normal) : cutByScores(normal);
  std::string_view rest = normal;
  for (auto symbol = symbols.begin(); symbol != symbols.end();) {
    auto [id, size] = *symbol++;
    // Unknown characters in a row are one piece.
    while (id == unknownId && symbol != symbols.end() && symbol->id == id)
      size += symbol++->size;
    std::string_view piece = rest.substr(0, size);
    rest.remove_prefix(size);
    if (id == unknownId && model.fallsBackToBytes)
      for (uint8_t byte : piece)
        emit(byteIds[byte], model.pieces[byteIds[byte]].text);
    else
      emit(id, piece);
  }
}

void SentencePiece::spell(std::string_view piece, std::string &text) const {
  if (auto entry = reserved.find(piece); entry != reserved.end()) {
    text += entry->second;
    return;
  }
  if (text.empty() && piece.starts_with(kSpaceMark) &&
      (model.addsSpace || model.squeezesSpaces))
    piece.remove_prefix(kSpaceMark.size());
  for (size_t mark = 0;
       (mark = piece.find(kSpaceMark)) != std::string_view::npos;
       piece.remove_prefix(mark + kSpaceMark.size()))
    text.append(piece.substr(0, mark)) += ' ';
  text += piece;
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
