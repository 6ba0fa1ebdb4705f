// The `pre_tokenizer` of `tokenizer.json`: what cuts a text into words.

#ifndef COGWAY_RUNTIME_TOKENIZER_SPLITTER_H
#define COGWAY_RUNTIME_TOKENIZER_SPLITTER_H

#include "runtime/Tokenizer/Segment.h"

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace cogway::runtime {

class JsonObject;

class Splitter {
public:
  using Visit = std::function<void(Segment)>;
  struct Next;
  using Step = std::function<void(Segment, const Next &)>;
  /// Takes a word through the steps that are left. It drops an empty one.
  struct Next {
    void operator()(Segment word) const;

    std::span<const Step> steps;
    const Visit &visit;
  };

  /// Leaves a text whole.
  Splitter() = default;
  /// Takes the whole file. `addsSpace` overrides what a first step of
  /// `ByteLevel` says.
  explicit Splitter(const JsonObject &root,
                    std::optional<bool> addsSpace = std::nullopt);

  /// Adds a last step, which cuts before each run of `kSpaceMark`.
  void splitAtSpaceMarks();

  void forEachWord(Segment text, const Visit &visit) const {
    Next{steps, visit}(text);
  }
  bool isEmpty() const { return steps.empty(); }
  /// Whether the words are spelt in the alphabet of ByteLevel.h.
  bool isByteLevel() const { return spellsBytes; }

private:
  bool read(const std::string &type, const JsonObject &step);
  void readByteLevel(const JsonObject &step);
  void readMetaspace(const JsonObject &step);

  std::vector<Step> steps;
  std::optional<bool> addsSpace;
  bool spellsBytes = false;
};

/// The start of `text`, up to where a run of `kSpaceMark` follows other text.
/// If that is all of each token, words can be encoded one by one.
std::string_view getFirstMarkedWord(std::string_view text);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_SPLITTER_H
