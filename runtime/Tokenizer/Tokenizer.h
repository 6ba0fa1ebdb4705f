// Text to ids and back, for every task and every kind of tokenizer.

#ifndef COGWAY_RUNTIME_TOKENIZER_TOKENIZER_H
#define COGWAY_RUNTIME_TOKENIZER_TOKENIZER_H

#include "runtime/Data/Rules.h"
#include "runtime/Support/Files.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cogway::runtime {

/// Only Marian's tokenizer tells them apart. Any other text is a source.
enum class Side : uint8_t { Source, Target };

/// What goes around one text, or a pair: `before`, the first text, `between`,
/// the second text, `after`. For one text, `between` is empty.
struct Template {
  /// A special token, and its token type.
  struct Marker {
    int32_t id;
    int32_t type = 0;
  };

  int64_t size() const {
    return std::ssize(before) + std::ssize(between) + std::ssize(after);
  }

  std::vector<Marker> before{};
  std::vector<Marker> between{};
  std::vector<Marker> after{};
  /// The token types of the texts. The model may have fewer types than these
  /// suggest, as DistilBERT has.
  int32_t firstType = 0;
  int32_t secondType = 0;
};

/// The tokens that have a role. BERT's begin and end are [CLS] and [SEP].
struct RoleIds {
  std::optional<int32_t> mask, unknown, begin, end, pad;
};

/// Any number of threads may use one at the same time.
class Tokenizer {
public:
  /// Fails, naming it, on a component that is not supported. `task` only
  /// settles what the files leave open, such as the special tokens of a bare
  /// `vocab.json`.
  Tokenizer(const FileSet &files, Task task);
  /// Each byte is its own id, and any bytes are a text.
  Tokenizer();
  ~Tokenizer();

  /// Appends the ids of `text`, without those of a template. Fails unless it
  /// is UTF-8. A text that `continues` is the rest after a cut.
  void append(std::string_view text, std::vector<int32_t> &ids,
              Side side = Side::Source, bool continues = false) const;
  std::vector<int32_t> encode(std::string_view text,
                              Side side = Side::Source) const {
    std::vector<int32_t> ids;
    append(text, ids, side);
    return ids;
  }
  /// One word of a text that is already split, as `is_split_into_words` has
  /// it. It may have no ids. Byte-level BPE puts a space before it, as with
  /// `add_prefix_space`.
  void appendWord(std::string_view word, std::vector<int32_t> &ids) const;

  /// The first place from `least` on where cutting `text` changes no id, or
  /// else its end. It is before a space or next to a line end, and never inside
  /// a "\r\n". `text` need not be UTF-8.
  size_t findCut(std::string_view text, size_t least) const;

  const Template &getSingleTemplate() const;
  const Template &getPairTemplate() const;
  const RoleIds &getRoles() const;
  /// Masking leaves special tokens alone, and decoding leaves them out.
  bool isSpecial(int32_t id) const;
  /// Every id is below this.
  int32_t size() const;

  /// What generated ids spell. One that has no token spells nothing, and a
  /// character that is cut between tokens comes out as its bytes.
  std::string decode(std::span<const int32_t> ids) const;

private:
  class Pipeline;
  std::unique_ptr<const Pipeline> pipeline;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_TOKENIZER_H
