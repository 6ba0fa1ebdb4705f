// Which columns of a table, or keys of a row, hold what.

#ifndef COGWAY_RUNTIME_DATA_COLUMNS_H
#define COGWAY_RUNTIME_DATA_COLUMNS_H

#include <string>

namespace cogway::runtime {

/// One that is empty goes by its usual names.
struct ColumnNames {
  std::string text, textPair, label;
  std::string prompt, completion;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_DATA_COLUMNS_H
