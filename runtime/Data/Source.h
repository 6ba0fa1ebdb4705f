// The examples in one data file. A new format is a `Source` and a case in
// `openSource`.

#ifndef COGWAY_RUNTIME_DATA_SOURCE_H
#define COGWAY_RUNTIME_DATA_SOURCE_H

#include "runtime/Data/Batch.h"
#include "runtime/Support/Files.h"

#include <cstdint>
#include <memory>

namespace cogway::runtime {

/// What the model accepts.
struct DataRules {
  /// Most tokens in an example.
  int64_t maxLength;
  /// Token ids are below this, and labels below `classCount`.
  int64_t vocabularySize;
  int64_t classCount;
  /// Whether ids come from a tokenizer, so that bytes would be wrong.
  bool hasTokenizer;
};

/// Every example has been checked against the rules by the time a source is
/// open, so bad data stops a run before it starts.
class Source {
public:
  virtual ~Source() = default;

  virtual int64_t size() const = 0;
  /// Adds one example to `batch`. Any thread may call this.
  virtual void appendTo(Batch &batch, int64_t index) const = 0;
};

/// Reads `file` in the format that its name and first bytes show.
std::unique_ptr<Source> openSource(const MappedFile &file,
                                   const DataRules &rules);

/// Plain text as bytes, cut into consecutive windows.
std::unique_ptr<Source> openText(const MappedFile &file,
                                 const DataRules &rules);

/// JSON Lines with `input_ids`, and optional `labels` and `attention_mask`.
std::unique_ptr<Source> openTokenLines(const MappedFile &file,
                                       const DataRules &rules);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_DATA_SOURCE_H
