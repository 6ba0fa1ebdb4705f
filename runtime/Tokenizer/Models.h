// The `model` of `tokenizer.json`: what turns a word into ids.

#ifndef COGWAY_RUNTIME_TOKENIZER_MODELS_H
#define COGWAY_RUNTIME_TOKENIZER_MODELS_H

#include "runtime/Tokenizer/Merger.h"
#include "runtime/Tokenizer/Vocabulary.h"

#include <memory>
#include <span>
#include <unordered_map>

namespace cogway::runtime {

/// Appends the ids of a word, which is UTF-8 and not empty. Threads may share
/// one.
using WordModel = std::function<void(std::string_view, std::vector<int32_t> &)>;
using SharedVocabulary = std::shared_ptr<const Vocabulary>;

/// The same model, which now remembers the first words that it sees.
WordModel remember(WordModel model);

struct WordPieceOptions {
  int32_t unknownId;
  /// Marks a piece that does not start its word.
  std::string continuationPrefix = "##";
  /// A word of more characters is unknown.
  int64_t longestWord = 100;
};

WordModel makeWordPiece(SharedVocabulary vocabulary, WordPieceOptions options);

struct BytePairOptions {
  /// Takes a pair, or one string with a space in it. Earlier merges go first.
  void addMerge(const Vocabulary &vocabulary,
                std::span<const std::string_view> given);

  std::unordered_map<uint64_t, Merge> merges;
  int64_t mergeCount = 0;
  /// For a character that has no token. Without it, the character is dropped.
  int32_t unknownId = kNoId;
  bool fusesUnknown = false;
  bool fallsBackToBytes = false;
  /// Whether a word that is a token stays whole, whatever the merges.
  bool ignoresMerges = false;
};

WordModel makeBytePairs(SharedVocabulary vocabulary, BytePairOptions options);

struct UnigramOptions {
  /// By id.
  std::vector<double> scores;
  /// Without it, a character that has no token is an error.
  int32_t unknownId = kNoId;
  bool fallsBackToBytes = false;
};

WordModel makeUnigram(SharedVocabulary vocabulary, UnigramOptions options);

/// How far below the worst token an unknown character scores.
inline constexpr float kUnknownPenalty = 10;

/// The tokens of `text` whose scores have the greatest sum, by Viterbi's
/// algorithm. Ties hang on the type of the sums, which is `float` in
/// SentencePiece and `double` in `tokenizers`.
template <typename Score>
std::vector<Symbol> cutByScores(std::string_view text, const Vocabulary &tokens,
                                std::span<const Score> scores,
                                int32_t unknownId, Score unknownScore);

/// Makes one symbol of unknown ones in a row.
void fuseUnknown(std::vector<Symbol> &symbols, int32_t unknownId);

/// Appends a symbol for each byte of `text`, if `vocabulary` has them all.
bool fallBackToBytes(const Vocabulary &vocabulary, std::string_view text,
                     std::vector<Symbol> &symbols);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_MODELS_H
