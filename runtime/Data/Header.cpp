#include "runtime/Data/Header.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"

#include <algorithm>
#include <functional>
#include <optional>

namespace cogway::runtime {
namespace {

constexpr size_t kHeadBytes = 1 << 18;
constexpr size_t kMostHeadLines = 100;

/// The start of a file.
class Head {
public:
  explicit Head(TextReader &reader)
      : reader(reader), text(reader.peek(kHeadBytes)),
        isCsv(toLower(reader.getFile().getPath().extension().native()) ==
              ".csv"),
        separators(isCsv ? ",;\t|" : "\t,;|") {
    std::string_view rest = text;
    for (int64_t number = 1; !rest.empty() && lines.size() < kMostHeadLines;
         ++number) {
      size_t start = text.size() - rest.size();
      std::string_view line = takeLine(rest);
      if (number == 1 && takeSeparator(line))
        continue;
      if (line.find_first_not_of(" \t\r,;|\"") != std::string_view::npos)
        lines.push_back({number, start});
    }
  }

  /// Of the separators that would do, that with the most columns wins.
  std::optional<Header> findHeader(const DataRules &rules) const {
    std::optional<Header> best;
    for (size_t index = 0; index < lines.size() && !best; ++index) {
      for (char separator : separators) {
        Header header = splitLine(index, separator);
        std::optional<Layout> layout =
            atPlace(reader.locate(lines[index].number),
                    [&] { return findLayout(header.names, rules); });
        if (layout && (!best || header.names.size() > best->names.size())) {
          header.layout = *layout;
          best = std::move(header);
        }
      }
    }
    return best && isMereRow(*best, rules) ? std::nullopt : best;
  }

  /// The first line of several names that is as wide as the line after it, or
  /// else the first of all.
  std::optional<Header> guessHeader() const {
    constexpr size_t kMostTitleLines = 4;
    for (size_t index = 0; index + 1 < lines.size() && index <= kMostTitleLines;
         ++index)
      for (char separator : separators)
        if (Header header = splitLine(index, separator);
            countNames(header) > 1 &&
            header.names.size() == splitLine(index + 1, separator).names.size())
          return header;
    std::optional<Header> widest;
    for (char separator : lines.empty() ? "" : separators)
      if (Header header = splitLine(0, separator);
          !widest || header.names.size() > widest->names.size())
        widest = std::move(header);
    return widest;
  }

  std::string locate(const Header &header) const {
    return reader.locate(lines[header.titleLines].number);
  }

private:
  struct Line {
    int64_t number;
    size_t start;
  };

  /// One cell that says "text" proves little, under what looks like a header.
  bool isMereRow(const Header &header, const DataRules &rules) const {
    if (header.layout.pair || findLabelColumn(header.names, rules))
      return false;
    std::optional<Header> guess = guessHeader();
    return guess->titleLines < header.titleLines &&
           countNames(*guess) >= std::max<int64_t>(countNames(header), 2);
  }

  static int64_t countNames(const Header &header) {
    return std::ranges::count_if(header.names, std::not_fn(isBlank));
  }

  /// Excel takes the separator from a first line such as "sep=;".
  bool takeSeparator(std::string_view line) {
    line.remove_prefix(line.starts_with('"') ? 1 : 0);
    if (line.size() < 5 || toLower(line.substr(0, 4)) != "sep=")
      return false;
    separators = line.substr(4, 1);
    isCsv = true;
    return true;
  }

  Header splitLine(size_t index, char separator) const {
    Header header{.dialect = {separator, true},
                  .names = {},
                  .layout = {},
                  .titleLines = static_cast<int64_t>(index),
                  .bytes = lines[index].start};
    std::string_view rest = text.substr(header.bytes);
    size_t size = 0;
    try {
      size = splitRow(rest, /*isWhole=*/true, header.dialect, header.names);
    } catch (const Error &) {
      // A title need not follow the rules.
      size = splitRow(rest, true, {separator, false}, header.names);
    }
    header.bytes += size;
    std::string_view row = rest.substr(0, size);
    header.dialect.hasQuotes =
        isCsv || separator != '\t' || quotesAllNames(row);
    return header;
  }

  /// As LibreOffice and R do on request. One name in quotes proves less.
  static bool quotesAllNames(std::string_view row) {
    return std::ranges::all_of(split(row, '\t'), [](std::string_view cell) {
      cell = trimCell(cell);
      return cell.empty() || cell.starts_with('"') || cell.ends_with('"');
    });
  }

  const TextReader &reader;
  std::string_view text;
  bool isCsv;
  /// The likeliest first.
  std::string separators;
  /// Those that have more than separators.
  std::vector<Line> lines;
};

} // namespace

Header requireHeader(TextReader &text, const DataRules &rules) {
  Head head(text);
  if (std::optional<Header> header = head.findHeader(rules))
    return *header;
  std::optional<Header> guess = head.guessHeader();
  if (!guess)
    fail("{}: the table is empty: it has no header",
         text.getFile().getPath().native());
  try {
    refuseColumns(guess->names, rules, "table's header");
  } catch (const Error &error) {
    fail("{}: {}", head.locate(*guess), error.what());
  }
}

bool startsAsTable(const MappedFile &file, const DataRules &rules) {
  std::optional<Header> header;
  try {
    TextReader text(file);
    header = Head(text).findHeader(rules);
  } catch (const Error &) {
    // A model may read any bytes. Otherwise, the text's reader reports it.
    return false;
  }
  if (!header)
    return false;
  // In prose, a line may be just the word "text", or have it between commas.
  bool hasTabs = header->dialect.separator == '\t' && header->names.size() > 1;
  if (namesTextColumns(rules.columns) || rules.ignoresLabels)
    return hasTabs || header->titleLines == 0;
  return hasTabs && header->titleLines <= 1;
}

} // namespace cogway::runtime
