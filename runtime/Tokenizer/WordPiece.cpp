#include "runtime/Tokenizer/WordPiece.h"

#include "runtime/Support/Error.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace cogway::runtime {

static bool startsCharacter(char byte) { return (byte & 0xc0) != 0x80; }

WordPiece::WordPiece(WordPieceSpec description)
    : spec(std::move(description)), unknownId(getId(spec.unknownToken)),
      startId(getId(spec.startToken)), separatorId(getId(spec.separatorToken)),
      specialIds{startId, separatorId} {
  for (const auto &[piece, id] : spec.vocabulary)
    idCount = std::max(idCount, id + 1);
  for (const AddedToken &token : spec.addedTokens) {
    idCount = std::max(idCount, token.id + 1);
    if (token.isSpecial)
      specialIds.push_back(token.id);
  }
  std::ranges::sort(specialIds);
  for (AddedToken &token : spec.addedTokens)
    if (token.isNormalized)
      token.text = spec.normalizer.apply(token.text);
  std::erase_if(spec.addedTokens,
                [](const AddedToken &token) { return token.text.empty(); });
  // Of two tokens that start at the same place, the longer wins.
  std::ranges::sort(spec.addedTokens, std::greater(),
                    [](const AddedToken &token) { return token.text.size(); });
}

int32_t WordPiece::getId(const std::string &token) const {
  auto added = std::ranges::find(spec.addedTokens, token, &AddedToken::text);
  if (added != spec.addedTokens.end())
    return added->id;
  auto entry = spec.vocabulary.find(token);
  if (entry == spec.vocabulary.end())
    fail("the tokenizer's vocabulary has no {} token", token);
  return entry->second;
}

bool WordPiece::isSpecial(int32_t id) const {
  return std::ranges::binary_search(specialIds, id);
}

std::vector<int32_t> WordPiece::encode(std::string_view text) const {
  std::vector<int32_t> ids;
  appendText(text, false, ids);
  return ids;
}

/// Cuts `text` at its added tokens, and passes the rest to the next stage.
void WordPiece::appendText(std::string_view text, bool isNormalized,
                           std::vector<int32_t> &ids) const {
  auto appendPlain = [&](std::string_view plain) {
    if (!isNormalized) {
      appendText(spec.normalizer.apply(plain), true, ids);
      return;
    }
    for (std::string_view word : splitWords(plain))
      appendWord(word, ids);
  };

  while (!text.empty()) {
    const AddedToken *first = nullptr;
    size_t place = text.size();
    for (const AddedToken &token : spec.addedTokens) {
      if (token.isNormalized != isNormalized)
        continue;
      if (size_t found =
              text.substr(0, place + token.text.size()).find(token.text);
          found < place) {
        first = &token;
        place = found;
      }
    }
    appendPlain(text.substr(0, place));
    if (!first)
      return;
    ids.push_back(first->id);
    text.remove_prefix(place + first->text.size());
  }
}

/// Takes the longest piece each time. If none fits, the whole word is unknown.
void WordPiece::appendWord(std::string_view word,
                           std::vector<int32_t> &ids) const {
  if (std::ranges::count_if(word, startsCharacter) > spec.longestWord) {
    ids.push_back(unknownId);
    return;
  }
  size_t before = ids.size();
  std::string piece;
  for (std::string_view prefix; !word.empty();
       prefix = spec.continuationPrefix) {
    piece.assign(prefix).append(word);
    auto entry = spec.vocabulary.end();
    while (piece.size() > prefix.size() &&
           (entry = spec.vocabulary.find(piece)) == spec.vocabulary.end())
      piece.erase(
          std::find_if(piece.rbegin(), piece.rend(), startsCharacter).base() -
              1,
          piece.end());
    if (entry == spec.vocabulary.end()) {
      ids.resize(before);
      ids.push_back(unknownId);
      return;
    }
    ids.push_back(entry->second);
    word.remove_prefix(piece.size() - prefix.size());
  }
}

} // namespace cogway::runtime
