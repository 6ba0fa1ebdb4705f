// A tokenizer with the special tokens that the tasks that generate need.

#ifndef COGWAY_RUNTIME_TOKENIZER_TEXTCODEC_H
#define COGWAY_RUNTIME_TOKENIZER_TEXTCODEC_H

#include "runtime/Tokenizer/Tokenizer.h"

namespace cogway::runtime {

/// The special tokens around a text.
struct Frame {
  std::vector<int32_t> prefix;
  std::vector<int32_t> suffix;

  int64_t size() const { return std::ssize(prefix) + std::ssize(suffix); }
};

/// Any number of threads may use one at the same time.
class TextCodec {
public:
  TextCodec(std::shared_ptr<const Tokenizer> tokenizer, const DataRules &rules);

  /// With the special tokens around it.
  std::vector<int32_t> encode(std::string_view text, Side side) const;
  /// A prompt, or a source with the special tokens that training gives it.
  std::vector<int32_t> encodeSource(std::string_view text) const {
    return encode(text, Side::Source);
  }
  /// Cuts what `encode` gave down to `most` ids, keeping its end token. Returns
  /// whether it was longer.
  bool truncate(std::vector<int32_t> &ids, Side side, int64_t most) const;

  std::string decode(std::span<const int32_t> ids) const {
    return tokenizer->decode(ids);
  }
  /// `decode` takes the ids below this.
  int64_t size() const { return idCount; }

private:
  const Frame &getFrame(Side side) const {
    return side == Side::Source ? sourceFrame : targetFrame;
  }
  void followConfig(const SpecialTokens &special);

  std::shared_ptr<const Tokenizer> tokenizer;
  Frame sourceFrame;
  Frame targetFrame;
  int64_t idCount;
};

/// The tokenizer of `rules`. A language model with none reads bytes, and for a
/// translation model that is an error.
std::unique_ptr<TextCodec> makeTextCodec(const DataRules &rules);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_TEXTCODEC_H
