// Tells TSV, where a quote is text, from a spreadsheet's tab-delimited export,
// which quotes as CSV does.

#ifndef COGWAY_RUNTIME_DATA_QUOTING_H
#define COGWAY_RUNTIME_DATA_QUOTING_H

#include "runtime/Support/TextReader.h"

#include <cstdint>

namespace cogway::runtime {

struct Quoting {
  enum class Kind : uint8_t { None, Doubtful, Spreadsheet };

  Kind kind = Kind::None;
  /// Of the first cell in quotes.
  int64_t line = 0;
};

/// Reads the rows that are left in `text`, under a header of so many columns.
/// One quote that no spreadsheet would write proves that all are text.
Quoting detectQuoting(TextReader &text, size_t columns);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_DATA_QUOTING_H
