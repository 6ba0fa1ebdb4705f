// A part of a text, on its way from one step of a tokenizer to the next.

#ifndef COGWAY_RUNTIME_TOKENIZER_SEGMENT_H
#define COGWAY_RUNTIME_TOKENIZER_SEGMENT_H

#include <cstdint>
#include <string_view>

namespace cogway::runtime {

/// What a space becomes in SentencePiece's tokens: U+2581.
inline constexpr std::string_view kSpaceMark = "\xe2\x96\x81";

struct Segment {
  /// What comes before it.
  enum class After : uint8_t {
    Nothing,
    /// Text that it goes on from, so it gets nothing that marks a start.
    Cut,
    /// An added token, or another word.
    Boundary
  };

  bool continues() const { return after == After::Cut; }
  /// `part` points into `text`.
  Segment narrow(std::string_view part) const {
    return {part, part.data() == text.data() ? after : After::Boundary};
  }

  /// Always UTF-8.
  std::string_view text;
  After after = After::Nothing;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_SEGMENT_H
