#include "runtime/Data/Cells.h"
#include "runtime/Data/Header.h"
#include "runtime/Data/Quoting.h"
#include "runtime/Data/Rows.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"
#include "runtime/Support/TextReader.h"

#include <algorithm>
#include <utility>

namespace cogway::runtime {
namespace {

/// Whether the number could as well be a whole one with its thousands marked.
bool couldBeThousands(std::string_view number, size_t mark) {
  size_t sign = number.find_first_not_of("+-");
  return number.size() == mark + 4 && mark > sign && mark - sign <= 3 &&
         number[sign] != '0';
}

class Table final : public RowReader {
public:
  Table(const MappedFile &file, const DataRules &rules)
      : rules(rules), text(file), header(requireHeader(text, rules)),
        named(countFilled(header.names)) {
    if (header.titleLines > 0)
      remark("left out {} above the header",
             formatCount(header.titleLines, "line"));
    text.skip(header.bytes);
    if (!header.dialect.hasQuotes)
      settleQuoting();
  }

  bool read(Row &row) override {
    while (true) {
      row.number = text.getLine();
      std::string_view source = takeCells();
      if (source.empty()) {
        reportSkipped();
        return false;
      }
      // pandas writes an empty cell that is alone in its row as two quotes.
      if (countFilled(cells) == 0 && (named > 1 || !source.starts_with("\"\"")))
        ++blankRun;
      else if (repeatsHeader())
        ++repeatedHeaders;
      else
        break;
    }
    blankRows += std::exchange(blankRun, 0);
    try {
      checkWidth();
      takeParts(row);
    } catch (const Error &error) {
      fail("{}: {}", locate(row.number), error.what());
    }
    return true;
  }

  std::string locate(int64_t number) const override {
    return text.locate(number);
  }

private:
  template <typename... Args>
  void remark(fmt::format_string<Args...> format, Args &&...args) {
    remarks.push_back(text.getFile().getPath().native() + ": " +
                      fmt::format(format, std::forward<Args>(args)...));
  }

  /// The cells up to the last that is not blank.
  static size_t countFilled(Names cells) {
    size_t count = cells.size();
    while (count > 0 && isBlank(cells[count - 1]))
      --count;
    return count;
  }

  void settleQuoting() {
    TextReader body(text.getFile());
    body.peek(header.bytes);
    body.skip(header.bytes);
    auto [kind, line] = detectQuoting(body, header.names.size());
    header.dialect.hasQuotes = kind == Quoting::Kind::Spreadsheet;
    if (kind == Quoting::Kind::Spreadsheet)
      remark("cells are quoted as a spreadsheet quotes them, from line {} on, "
             "so those quotes are not part of the text",
             line);
    else if (kind == Quoting::Kind::Doubtful)
      remarks.push_back(fmt::format(
          "warning: {}: a cell is in quotes, which in TSV are part of the "
          "text. If a spreadsheet added them, end the file's name in .csv",
          locate(line)));
  }

  /// Returns the row as the file has it, which is empty only at the end.
  std::string_view takeCells() {
    for (std::string_view shown = text.peek(); !shown.empty();
         shown = text.peekFurther()) {
      size_t size = 0;
      try {
        size = splitRow(shown, text.showsEnd(), header.dialect, cells);
      } catch (const Error &error) {
        fail("{}: {}", locate(text.getLine()), error.what());
      }
      text.skip(size);
      if (size > 0)
        return shown.substr(0, size);
    }
    return {};
  }

  /// As it does where files have been joined.
  bool repeatsHeader() const {
    return named > 1 && countFilled(cells) == named &&
           std::equal(cells.begin(), cells.begin() + named,
                      header.names.begin(),
                      [](std::string_view cell, std::string_view name) {
                        return trimCell(cell) == trimCell(name);
                      });
  }

  void reportSkipped() {
    if (repeatedHeaders > 0)
      remark("left out {} the same as the header",
             formatCount(std::exchange(repeatedHeaders, 0), "row"));
    if (blankRows > 0 && rules.ignoresLabels)
      remark("left out {}",
             formatCount(std::exchange(blankRows, 0), "blank row"));
  }

  /// Editors drop the separators at the end of a line, and spreadsheets add
  /// some. A cell under no name is believed only in a row of the exact width.
  void checkWidth() {
    const Layout &layout = header.layout;
    bool isTsv = !header.dialect.hasQuotes;
    size_t last = std::max(layout.text, layout.label.value_or(0));
    if (!isTsv && !layout.isPairOptional)
      last = std::max(last, layout.pair.value_or(0));
    size_t filled = countFilled(cells);
    if (cells.size() != header.names.size() &&
        (filled > named || cells.size() <= last))
      fail("the row has {}, but the header has {}. {}",
           formatCount(
               static_cast<int64_t>(filled > named ? filled : cells.size()),
               "column"),
           named,
           isTsv ? "TSV has no quoting, so a text cannot hold a tab or a line "
                   "break"
                 : fmt::format("A text with {} or a line break goes in quotes",
                               header.dialect.separator == '\t'
                                   ? "a tab"
                                   : quote({&header.dialect.separator, 1})));
    cells.resize(header.names.size());
  }

  void takeParts(Row &row) {
    const Layout &layout = header.layout;
    auto getText = [&](size_t column) -> std::string_view {
      return rules.task == Task::Translate ? trim(cells[column])
                                           : std::string_view(cells[column]);
    };
    row.text = getText(layout.text);
    if (layout.pair)
      row.pair = getText(*layout.pair);
    row.isPrompt = layout.isPrompt;
    if (rules.task == Task::ClassifyTokens && row.text.ends_with(']') &&
        (row.text.starts_with("['") || row.text.starts_with("[\"")))
      fail("the words are a printed list. Put spaces between them, or save the "
           "rows as JSON Lines or Parquet");
    if (!layout.label)
      return;
    if (rules.task == Task::ClassifyTokens)
      row.labels = splitWords(cells[*layout.label]);
    else
      row.labels.push_back(withDecimalPoint(cells[*layout.label], row.number));
  }

  /// Where decimals have a comma, spreadsheets put semicolons between cells.
  std::string withDecimalPoint(std::string_view cell, int64_t line) {
    std::string label(trimCell(cell));
    bool hasSemicolons = header.dialect.separator == ';';
    size_t mark = label.find_first_of(".,");
    if (mark == std::string::npos ||
        (rules.task != Task::Regress && !hasSemicolons))
      return label;
    bool isComma = std::exchange(label[mark], '.') == ',';
    if (!parseDecimal(label))
      return std::string(trimCell(cell));
    if (isComma && !hasSemicolons && commaLine == 0 &&
        couldBeThousands(label, mark))
      fail("in the label {}, the comma may mark decimals or thousands. Write "
           "it with a point, or with no mark",
           quote(cell));
    (isComma ? commaLine : pointLine) = line;
    if (commaLine > 0 && pointLine > 0)
      fail("the label {} has a {}, but that on line {} has a {}, so one may "
           "mark thousands. Write all numbers alike",
           quote(cell), isComma ? "comma" : "point",
           std::min(commaLine, pointLine), isComma ? "point" : "comma");
    return label;
  }

  const DataRules &rules;
  TextReader text;
  Header header;
  /// The columns up to the last that has a name.
  size_t named;
  std::vector<std::string> cells;

  /// Those at the end of the file are not counted.
  int64_t blankRows = 0;
  int64_t blankRun = 0;
  int64_t repeatedHeaders = 0;
  /// The latest labels with each mark.
  int64_t commaLine = 0;
  int64_t pointLine = 0;
};

} // namespace

std::unique_ptr<RowReader> openTable(const MappedFile &file,
                                     const DataRules &rules) {
  return std::make_unique<Table>(file, rules);
}

} // namespace cogway::runtime
