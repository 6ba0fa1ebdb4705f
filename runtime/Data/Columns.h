// Which columns of a table, or keys of a row, hold what.

#ifndef COGWAY_RUNTIME_DATA_COLUMNS_H
#define COGWAY_RUNTIME_DATA_COLUMNS_H

#include <string>

namespace cogway::runtime {

/// One that is empty goes by its usual names.
struct ColumnNames {
  /// The first two are also a translation's source and target. For
  /// `classify-tokens`, `text` has the words and `label` their tags.
  std::string text, textPair, label;
  std::string prompt, completion;
  /// Not a name, but text that goes before each source of a translation.
  std::string sourcePrefix;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_DATA_COLUMNS_H
