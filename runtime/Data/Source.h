// Examples that can be read in any order, and the formats that hold them.

#ifndef COGWAY_RUNTIME_DATA_SOURCE_H
#define COGWAY_RUNTIME_DATA_SOURCE_H

#include "runtime/Data/Rules.h"
#include "runtime/Support/Files.h"
#include "runtime/Support/Random.h"

#include <cstdint>
#include <memory>

namespace cogway::runtime {

/// An example's tokens. Only a translation has a target.
struct Lengths {
  int64_t source = 0;
  int64_t target = 0;
};

/// Every example has been checked against the rules by the time a source is
/// open, so bad data stops a run before it starts.
class Source {
public:
  virtual ~Source() = default;

  virtual int64_t size() const = 0;
  /// Any thread may call this. `random` makes the choices, if there are any.
  virtual Example get(int64_t index, Random &random) const = 0;
  /// Of what `get` would return.
  virtual Lengths measure(int64_t index, Random &random) const;
};

/// What to do about raw translations for a model that has no tokenizer.
enum class MissingVocabulary : uint8_t { Refuse, Learn };

enum class Format : uint8_t { Text, JsonLines, Table, Parquet, Records };

/// The format that the file's name and first bytes show. Fails if it is one
/// that cannot be read for `task`.
Format detectFormat(const MappedFile &file, Task task);

/// A file's bytes as tokens, cut into consecutive windows.
std::unique_ptr<Source> openBytes(const MappedFile &file,
                                  const DataRules &rules);

/// The example in a TFRecord of the standard BERT features, without padding.
Example parseRecord(std::string_view record, const DataRules &rules);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_DATA_SOURCE_H
