#include "runtime/Tokenizer/Models.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"
#include "runtime/Tokenizer/Decoder.h"
#include "runtime/Tokenizer/Unicode.h"

#include <algorithm>

namespace cogway::runtime {

void fuseUnknown(std::vector<Symbol> &symbols, int32_t unknownId) {
  size_t kept = 0;
  for (Symbol symbol : symbols) {
    if (kept > 0 && symbol.id == unknownId && symbols[kept - 1].id == unknownId)
      symbols[kept - 1].size += symbol.size;
    else
      symbols[kept++] = symbol;
  }
  symbols.resize(kept);
}

bool fallBackToBytes(const Vocabulary &vocabulary, std::string_view text,
                     std::vector<Symbol> &symbols) {
  size_t before = symbols.size();
  for (uint8_t byte : text) {
    symbols.push_back({vocabulary.find(spellFallback(byte)), 1});
    if (symbols.back().id == kNoId) {
      symbols.resize(before);
      return false;
    }
  }
  return true;
}

static void appendIds(std::span<const Symbol> symbols,
                      std::vector<int32_t> &ids) {
  for (Symbol symbol : symbols)
    ids.push_back(symbol.id);
}

//===----------------------------------------------------------------------===//
// WordPiece
//===----------------------------------------------------------------------===//

/// Takes the longest piece each time. Returns false if none fits.
static bool appendPieces(const Vocabulary &vocabulary, std::string_view word,
                         std::string_view continuationPrefix,
                         std::vector<int32_t> &ids) {
  std::string rest(word);
  for (size_t prefixSize = 0; rest.size() > prefixSize;
       prefixSize = continuationPrefix.size()) {
    int32_t longest = kNoId;
    size_t taken = 0;
    vocabulary.forEachPrefix(rest, [&](int32_t id, size_t size) {
      longest = id;
      taken = size;
    });
    if (taken <= prefixSize)
      return false;
    ids.push_back(longest);
    rest.replace(0, taken, continuationPrefix);
  }
  return true;
}

WordModel makeWordPiece(SharedVocabulary vocabulary, WordPieceOptions options) {
  return [vocabulary = std::move(vocabulary), options = std::move(options)](
             std::string_view word, std::vector<int32_t> &ids) {
    size_t before = ids.size();
    if (std::ranges::count_if(word, startsCharacter) > options.longestWord ||
        !appendPieces(*vocabulary, word, options.continuationPrefix, ids)) {
      ids.resize(before);
      ids.push_back(options.unknownId);
    }
  };
}

//===----------------------------------------------------------------------===//
// Byte-pair encoding
//===----------------------------------------------------------------------===//

void BytePairOptions::addMerge(const Vocabulary &vocabulary,
                               std::span<const std::string_view> given) {
  std::vector<std::string_view> halves;
  if (given.size() == 1)
    given = halves = split(given.front(), ' ');
  if (given.size() != 2)
    fail("merge {} is not a pair of tokens", mergeCount + 1);
  uint64_t pair =
      packPair(vocabulary.getId(given[0]), vocabulary.getId(given[1]));
  merges[pair] = {static_cast<float>(mergeCount++),
                  vocabulary.getId(std::string(given[0]).append(given[1]))};
}

static std::vector<Symbol> splitCharacters(const Vocabulary &vocabulary,
                                           const BytePairOptions &options,
                                           std::string_view word) {
  std::vector<Symbol> symbols;
  symbols.reserve(word.size());
  while (!word.empty()) {
    std::string_view character = getFirstCharacter(word);
    word.remove_prefix(character.size());
    int32_t id = vocabulary.find(character);
    if (id == kNoId && options.fallsBackToBytes &&
        fallBackToBytes(vocabulary, character, symbols))
      continue;
    if (id == kNoId)
      id = options.unknownId;
    if (id != kNoId)
      symbols.push_back({id, static_cast<int32_t>(character.size())});
  }
  if (options.fusesUnknown)
    fuseUnknown(symbols, options.unknownId);
  return symbols;
}

WordModel makeBytePairs(SharedVocabulary vocabulary, BytePairOptions options) {
  return [vocabulary = std::move(vocabulary), options = std::move(options)](
             std::string_view word, std::vector<int32_t> &ids) {
    if (options.ignoresMerges)
      if (int32_t id = vocabulary->find(word); id != kNoId)
        return ids.push_back(id);
    std::vector<Symbol> symbols = splitCharacters(*vocabulary, options, word);
    mergeSymbols(
        word, symbols, [&](int32_t left, int32_t right, std::string_view) {
          auto entry = options.merges.find(packPair(left, right));
          return entry == options.merges.end() ? std::nullopt
                                               : std::optional(entry->second);
        });
    appendIds(symbols, ids);
  };
}

//===----------------------------------------------------------------------===//
// Unigram
//===----------------------------------------------------------------------===//

template <typename Score>
std::vector<Symbol> cutByScores(std::string_view text, const Vocabulary &tokens,
                                std::span<const Score> scores,
                                int32_t unknownId, Score unknownScore) {
  struct Path {
    Score score = 0;
    Symbol last{kNoId, 0};
  };
  // The best way to cut the text up to each byte.
  std::vector<Path> best(text.size() + 1);
  for (size_t start = 0; start < text.size();) {
    auto offer = [&](int32_t id, size_t size, Score score) {
      score += best[start].score;
      if (Path &path = best[start + size];
          path.last.size == 0 || score > path.score)
        path = {score, {id, static_cast<int32_t>(size)}};
    };
    std::string_view rest = text.substr(start);
    size_t firstSize = getFirstCharacter(rest).size();
    bool isKnown = false;
    tokens.forEachPrefix(rest, [&](int32_t id, size_t size) {
      offer(id, size, scores[id]);
      isKnown |= size == firstSize;
    });
    if (!isKnown)
      offer(unknownId, firstSize, unknownScore);
    start += firstSize;
  }

  std::vector<Symbol> symbols;
  for (size_t end = text.size(); end > 0; end -= symbols.back().size)
    symbols.push_back(best[end].last);
  std::ranges::reverse(symbols);
  return symbols;
}

template std::vector<Symbol> cutByScores(std::string_view, const Vocabulary &,
                                         std::span<const float>, int32_t,
                                         float);

WordModel makeUnigram(SharedVocabulary vocabulary, UnigramOptions options) {
  if (options.scores.empty())
    fail("the vocabulary is empty");
  double unknownScore = std::ranges::min(options.scores) - kUnknownPenalty;
  return [=, vocabulary = std::move(vocabulary), options = std::move(options)](
             std::string_view word, std::vector<int32_t> &ids) {
    std::vector<Symbol> symbols = cutByScores<double>(
        word, *vocabulary, options.scores, options.unknownId, unknownScore);
    fuseUnknown(symbols, options.unknownId);
    for (auto [id, size] : symbols) {
      std::string_view piece = word.substr(0, size);
      word.remove_prefix(size);
      if (id == kNoId)
        fail("the tokenizer has no token for '{}', and no unknown token",
             piece);
      if (std::vector<Symbol> bytes; id == options.unknownId &&
                                     options.fallsBackToBytes &&
                                     vocabulary->find(piece) == kNoId &&
                                     fallBackToBytes(*vocabulary, piece, bytes))
        appendIds(bytes, ids);
      else
        ids.push_back(id);
    }
  };
}

} // namespace cogway::runtime
