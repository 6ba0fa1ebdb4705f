// Text to ids and back, for the tasks that generate.

#ifndef COGWAY_RUNTIME_TOKENIZER_TEXTCODEC_H
#define COGWAY_RUNTIME_TOKENIZER_TEXTCODEC_H

#include "runtime/Data/Rules.h"
#include "runtime/Tokenizer/Subwords.h"

#include <memory>
#include <unordered_map>

namespace cogway::runtime {

/// It remembers words, so only one thread may use it at a time. A tokenizer
/// fails on text that is not UTF-8.
class TextCodec {
public:
  TextCodec(SubwordSpec spec, const DataRules &rules);

  /// With the special tokens of `getFrame`.
  std::vector<int32_t> encode(std::string_view text, Side side) const;
  /// A prompt, or a source with the special tokens that training gives it.
  std::vector<int32_t> encodeSource(std::string_view text) const {
    return encode(text, Side::Source);
  }
  /// Cuts what `encode` gave down to `most` ids, keeping its end token. Returns
  /// whether it was longer.
  bool truncate(std::vector<int32_t> &ids, Side side, int64_t most) const;
  const Frame &getFrame(Side side) const {
    return side == Side::Source ? sourceFrame : targetFrame;
  }

  /// Without the frame. A text that `continues` is the rest after a cut.
  void append(std::string_view text, Side side, bool continues,
              std::vector<int32_t> &ids) const;
  /// The first place from `least` on where cutting `text` changes no id, or
  /// else its end.
  size_t findCut(std::string_view text, size_t least) const;

  /// What generated ids spell, without special tokens. A character that is cut
  /// between tokens comes out as its bytes.
  std::string decode(std::span<const int32_t> ids) const;
  /// `decode` takes the ids below this.
  int64_t size() const { return idCount; }

private:
  void followConfig(const SpecialTokens &special);

  std::unique_ptr<Subwords> subwords;
  AddedTokens rawTokens;
  AddedTokens normalizedTokens;
  /// What added tokens spell, which for special ones is nothing.
  std::unordered_map<int32_t, std::string> spellings;
  Frame sourceFrame;
  Frame targetFrame;
  bool trimsText;
  int64_t idCount;
};

/// The tokenizer of `rules`. A language model with none reads bytes, and for a
/// translation model that is an error.
std::unique_ptr<TextCodec> makeTextCodec(const DataRules &rules);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_TEXTCODEC_H
