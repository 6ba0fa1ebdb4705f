// Splits the rows of CSV and TSV into cells, and reads what a cell spells.

#ifndef COGWAY_RUNTIME_DATA_CELLS_H
#define COGWAY_RUNTIME_DATA_CELLS_H

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cogway::runtime {

struct Dialect {
  char separator;
  /// Whether a cell may be in quotes, as RFC 4180 has them.
  bool hasQuotes;
};

/// Splits the first row of `text`, and returns its size with its line end. If
/// the row may go on, because `text` is not `isWhole`, it returns 0.
size_t splitRow(std::string_view text, bool isWhole, Dialect dialect,
                std::vector<std::string> &cells);

/// Without the blanks at either end, line ends and no-break spaces among them.
std::string_view trimCell(std::string_view cell);
inline bool isBlank(std::string_view cell) { return trimCell(cell).empty(); }

/// The parts of `text` between runs of white space.
std::vector<std::string> splitWords(std::string_view text);

/// Nothing unless all of `text` is one finite decimal number.
std::optional<double> parseDecimal(std::string_view text);

/// For a message: in single quotes, cut short, and with no control characters.
std::string quote(std::string_view text);
/// The first few dozen in that form, with commas between.
std::string quoteAll(std::span<const std::string> texts);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_DATA_CELLS_H
