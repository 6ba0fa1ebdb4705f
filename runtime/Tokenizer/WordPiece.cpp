#include "runtime/Tokenizer/WordPiece.h"

#include "runtime/Support/Error.h"
#include "runtime/Tokenizer/Unicode.h"

#include <algorithm>
#include <utility>

namespace cogway::runtime {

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
  rawTokens = AddedTokens(spec.addedTokens, /*isNormalized=*/false);
  normalizedTokens = AddedTokens(spec.addedTokens, /*isNormalized=*/true);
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
  rawTokens.split(text, ids, [&](std::string_view raw) {
    normalizedTokens.split(spec.normalizer.apply(raw), ids,
                           [&](std::string_view plain) {
                             for (std::string_view word : splitWords(plain))
                               appendWord(word, ids);
                           });
  });
  return ids;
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
      piece.resize(piece.size() - getLastCharacter(piece).size());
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
