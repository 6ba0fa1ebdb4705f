// Finds the columns that hold each part of an example, in any format.

#ifndef COGWAY_RUNTIME_DATA_LAYOUT_H
#define COGWAY_RUNTIME_DATA_LAYOUT_H

#include "runtime/Data/Rules.h"

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace cogway::runtime {

/// The names of a table's columns, or of a row's keys.
using Names = std::span<const std::string>;

/// Indices into the names.
struct Layout {
  /// The text, a translation's source, a prompt, or the words to tag.
  size_t text;
  /// The second text, the target, or the completion.
  std::optional<size_t> pair;
  std::optional<size_t> label;
  bool isPrompt = false;
  /// Whether the other columns would do without `pair`.
  bool isPairOptional = false;
};

/// Letter case and blanks at the ends do not count, and a space or a hyphen is
/// as an underscore. Fails if two columns match, and neither alone exactly.
std::optional<size_t> findColumn(Names names, std::string_view wanted);

/// Whether examples come with a class, a number or tags that must be read.
bool readsLabels(const DataRules &rules);
std::optional<size_t> findLabelColumn(Names names, const DataRules &rules);

/// Whether an option names a column of raw text.
bool namesTextColumns(const ColumnNames &columns);

/// Nothing if a column that the task needs is missing.
std::optional<Layout> findLayout(Names names, const DataRules &rules);

/// Says which column is missing, and which there are. The place is a "table"
/// or a "row". `alternative` is a column that would do for raw text.
[[noreturn]] void refuseColumns(Names names, const DataRules &rules,
                                std::string_view place,
                                std::string_view alternative = "");

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_DATA_LAYOUT_H
