// Text to ids and back, for the tasks that generate.

#ifndef COGWAY_RUNTIME_TOKENIZER_TEXTCODEC_H
#define COGWAY_RUNTIME_TOKENIZER_TEXTCODEC_H

#include "runtime/Data/Rules.h"

#include <memory>

namespace cogway::runtime {

class TextCodec {
public:
  virtual ~TextCodec() = default;

  /// A prompt, or a source with the special tokens that training gives it.
  virtual std::vector<int32_t> encodeSource(std::string_view text) const = 0;
  /// What generated ids spell, without special tokens. A character that is cut
  /// between tokens comes out as its bytes.
  virtual std::string decode(std::span<const int32_t> ids) const = 0;
  /// `decode` takes the ids below this.
  virtual int64_t size() const = 0;
};

/// The tokenizer of `rules`. A language model with none reads bytes, and for a
/// translation model that is an error.
std::unique_ptr<TextCodec> makeTextCodec(const DataRules &rules);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_TEXTCODEC_H
