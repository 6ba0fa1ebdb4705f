// The kinds of tokenizer behind a `TextCodec`. A new kind is a reader and a
// case in `makeTextCodec`.

#ifndef COGWAY_RUNTIME_TOKENIZER_SUBWORDS_H
#define COGWAY_RUNTIME_TOKENIZER_SUBWORDS_H

#include "runtime/Data/Rules.h"
#include "runtime/Tokenizer/AddedTokens.h"
#include "runtime/Tokenizer/Tokenizer.h"

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cogway::runtime {

/// Deals with the text between added tokens.
class Subwords {
public:
  Subwords() = default;
  Subwords(const Subwords &) = delete;
  Subwords &operator=(const Subwords &) = delete;
  virtual ~Subwords() = default;

  /// Fails unless `text` is UTF-8. If it `continues` the text before, it gets
  /// nothing that marks a start.
  virtual void append(std::string_view text, Side side, bool continues,
                      std::vector<int32_t> &ids) = 0;
  /// Appends what a generated id spells to what those before it did.
  virtual void spell(int32_t id, std::string &text) const = 0;
  /// `spell` takes the ids below this.
  virtual int64_t size() const = 0;
};

/// The special tokens around a text.
struct Frame {
  std::vector<int32_t> prefix;
  std::vector<int32_t> suffix;

  int64_t size() const { return std::ssize(prefix) + std::ssize(suffix); }
};

/// All that the files of a tokenizer say.
struct SubwordSpec {
  std::unique_ptr<Subwords> subwords;
  std::vector<AddedToken> addedTokens{};
  Frame frame{};
  /// Whether decoded text loses the spaces at its ends.
  bool trimsText = false;
};

/// GPT-2's and BART's: `tokenizer.json`, or `vocab.json` and `merges.txt`.
SubwordSpec readByteLevel(const FileSet &files, Task task);

/// Marian's `source.spm`, `target.spm` and `vocab.json`, or a model alone.
SubwordSpec readSentencePiece(const FileSet &files, Task task);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_SUBWORDS_H
