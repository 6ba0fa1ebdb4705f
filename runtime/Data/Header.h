// Finds the header of CSV or TSV, and with it what separates the cells.

#ifndef COGWAY_RUNTIME_DATA_HEADER_H
#define COGWAY_RUNTIME_DATA_HEADER_H

#include "runtime/Data/Cells.h"
#include "runtime/Data/Layout.h"
#include "runtime/Support/TextReader.h"

#include <cstdint>
#include <string>
#include <vector>

namespace cogway::runtime {

struct Header {
  /// TSV has no quotes here, unless the header itself does.
  Dialect dialect;
  std::vector<std::string> names;
  Layout layout;
  /// Those above it that are neither blank nor a `sep=` line.
  int64_t titleLines;
  /// From the start of the text to the first row.
  size_t bytes;
};

/// The first line that names the columns that `rules` needs, among the first
/// hundred of `text`. Fails, listing the likely columns, if none does.
Header requireHeader(TextReader &text, const DataRules &rules);

/// Whether a file that has the name of plain text is a table after all.
bool startsAsTable(const MappedFile &file, const DataRules &rules);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_DATA_HEADER_H
