#include "runtime/Data/Cells.h"
#include "runtime/Data/Header.h"
#include "runtime/Data/Rows.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"
#include "runtime/Support/TextReader.h"

#include <algorithm>
#include <array>
#include <utility>

namespace cogway::runtime {
namespace {

using Cells = std::vector<std::string>;

constexpr size_t kSniffedBytes = 1 << 16;
/// A file with no blank lines would otherwise be held whole.
constexpr size_t kMostWords = 100'000;
/// CoNLL-U has this many columns, and the universal tag in the fourth.
constexpr size_t kUniversalColumns = 10;

/// What the first line calls a column, if it is a header.
constexpr auto kWordNames =
    std::to_array<std::string_view>({"token", "tokens", "word", "words"});
constexpr auto kTagNames = std::to_array<std::string_view>(
    {"label", "labels", "ner", "ner_tag", "ner_tags", "tag", "tags"});

/// With tabs between its cells, a word may have spaces in it.
Cells splitLine(std::string_view line) {
  line = trim(line);
  if (line.find('\t') == std::string_view::npos)
    return splitWords(line);
  Cells cells;
  for (std::string_view cell : split(line, '\t'))
    cells.emplace_back(trim(cell));
  return cells;
}

/// "#" may be a word too, where spaces separate so many `columns`.
bool isComment(std::string_view line, size_t columns = 0) {
  return line.starts_with("-DOCSTART-") ||
         (line.starts_with("# ") && line.find('\t') == std::string_view::npos &&
          (line.find('=') != std::string_view::npos ||
           splitWords(line).size() != columns));
}

/// The lines at the start of the text, but for comments.
std::vector<Cells> splitHead(TextReader &text) {
  std::string_view head = text.peek(kSniffedBytes);
  if (!text.showsEnd())
    head = head.substr(0, head.rfind('\n'));
  std::vector<Cells> lines;
  while (!head.empty())
    if (std::string_view line = takeLine(head);
        !isComment(line) && (!lines.empty() || !isBlank(line)))
      lines.push_back(splitLine(line));
  return lines;
}

class Conll final : public RowReader {
public:
  Conll(const MappedFile &file, const DataRules &rules)
      : text(file), hasTags(readsLabels(rules)) {
    std::vector<Cells> head = splitHead(text);
    hasTabs = text.peek().find('\t') != std::string_view::npos;
    if (!head.empty())
      atPlace(file.getPath().native(), [&] { findColumns(head, rules); });
  }

  bool read(Row &row) override {
    while (std::optional<std::string_view> line = text.readLine()) {
      if (isBlank(*line) && !row.words.empty())
        break;
      if (isBlank(*line) ||
          (row.words.empty() && isComment(*line, hasTabs ? 0 : columns)) ||
          std::exchange(hasHeader, false))
        continue;
      int64_t number = text.getLine() - 1;
      row.number = row.words.empty() ? number : row.number;
      try {
        addWord(splitLine(*line), row);
      } catch (const Error &error) {
        fail("{}: {}", locate(number), error.what());
      }
    }
    return !row.words.empty();
  }

  std::string locate(int64_t number) const override {
    return text.locate(number);
  }

private:
  /// An option gives a column's number from 1, or its name in the header.
  size_t chooseColumn(const Cells &first, const std::string &option,
                      std::span<const std::string_view> usualNames,
                      size_t usual) {
    if (std::optional<int64_t> number = Label::parse(option).number) {
      if (*number < 1 || *number > std::ssize(first))
        fail("there is no column {}: the first word has {}", *number,
             formatCount(std::ssize(first), "column"));
      return *number - 1;
    }
    if (!option.empty()) {
      std::optional<size_t> column = findColumn(first, option);
      if (!column)
        fail("there is no column {}: the first line has {}. With no header, "
             "give a column's number, from 1",
             quote(option), quoteAll(first));
      hasHeader = true;
      return *column;
    }
    return hasHeader ? findAny(first, usualNames).value_or(usual) : usual;
  }

  static std::optional<size_t>
  findAny(const Cells &cells, std::span<const std::string_view> names) {
    for (std::string_view name : names)
      if (std::optional<size_t> column = findColumn(cells, name))
        return column;
    return std::nullopt;
  }

  void findColumns(std::span<const Cells> head, const DataRules &rules) {
    const Cells &first = head.front();
    columns = first.size();
    hasHeader = findAny(first, kWordNames) && findAny(first, kTagNames);
    auto startsWithNumber = [](const Cells &cells) {
      return cells.empty() ||
             cells[0].find_first_not_of("0123456789-.") == std::string::npos;
    };
    isNumbered =
        columns > 2 && head.size() > 1 &&
        std::ranges::all_of(head.subspan(hasHeader ? 1 : 0), startsWithNumber);
    isUniversal = isNumbered && columns == kUniversalColumns;
    wordColumn =
        chooseColumn(first, rules.columns.text, kWordNames, isNumbered ? 1 : 0);
    if (!hasTags)
      return;
    tagColumn = chooseColumn(first, rules.columns.label, kTagNames,
                             isUniversal ? 3 : columns - 1);
    if (tagColumn == wordColumn)
      fail("the words and their tags cannot both be in column {}. {}",
           wordColumn + 1, kForm);
  }

  void addWord(Cells cells, Row &row) const {
    if (cells.size() != columns)
      fail("the line has {}, but the first has {}. {}",
           formatCount(std::ssize(cells), "column"), columns, kForm);
    // A range of words, or one that is only implied.
    if (isUniversal && cells[0].find_first_of("-.") != std::string::npos)
      return;
    if (row.words.size() == kMostWords)
      fail("the sentence has more than {} words. {}", kMostWords, kForm);
    if (hasTags && cells[tagColumn].find(' ') != std::string::npos)
      fail("the tag {} has a space. {}", quote(cells[tagColumn]), kForm);
    row.words.push_back(std::move(cells[wordColumn]));
    if (hasTags)
      row.labels.push_back(std::move(cells[tagColumn]));
  }

  static constexpr std::string_view kForm =
      "CoNLL has a word and its tag on each line, and a blank line after each "
      "sentence. For a sentence a row, use JSON Lines, Parquet or .csv";

  TextReader text;
  bool hasTags;
  bool hasTabs = false;
  bool hasHeader = false;
  /// Whether the first column counts the words.
  bool isNumbered = false;
  bool isUniversal = false;
  size_t columns = 0;
  size_t wordColumn = 0;
  size_t tagColumn = 0;
};

} // namespace

std::unique_ptr<RowReader> openConll(const MappedFile &file,
                                     const DataRules &rules) {
  return std::make_unique<Conll>(file, rules);
}

bool startsAsConll(const MappedFile &file, const DataRules &rules) {
  TextReader text(file);
  std::vector<Cells> head = splitHead(text);
  while (!head.empty() && head.back().empty())
    head.pop_back();
  bool hasTabs = text.peek().find('\t') != std::string_view::npos;
  bool hasBreaks = std::erase(head, Cells()) > 0;
  auto isAsWide = [&](const Cells &cells) {
    return cells.size() == head.front().size();
  };
  return head.size() > 1 && std::ranges::all_of(head, isAsWide) &&
         (hasBreaks || head.front().size() == 1 ||
          (hasTabs && !startsAsTable(file, rules)));
}

} // namespace cogway::runtime
