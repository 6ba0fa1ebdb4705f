#include "runtime/Data/Intake.h"
#include "runtime/Data/Source.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"

#include <algorithm>
#include <array>
#include <optional>

namespace cogway::runtime {
namespace {

using Cells = std::vector<std::string_view>;

/// What the text and its pair may be called, GLUE's names among them. The first
/// that matches wins.
struct TextColumns {
  std::string_view text;
  std::string_view pair;
  bool needsPair = true;
};

constexpr auto kTextColumns = std::to_array<TextColumns>({
    {"text", "text_pair", false},
    {"sentence1", "sentence2"},
    {"question1", "question2"},
    {"premise", "hypothesis"},
    {"question", "sentence"},
    {"sentence", "text_pair", false},
});

/// Where the columns are.
struct Header {
  size_t width;
  size_t text;
  std::optional<size_t> pair;
  std::optional<size_t> label;
};

std::optional<size_t> findColumn(const Cells &cells, std::string_view name) {
  for (size_t index = 0; index < cells.size(); ++index)
    if (toLower(trim(cells[index])) == name)
      return index;
  return std::nullopt;
}

std::optional<Header> parseHeader(std::string_view line, char separator,
                                  const DataRules &rules) {
  Cells cells = split(line, separator);
  if (rules.task == Task::Translate) {
    for (const SideNames &names : listSideNames(rules)) {
      std::optional<size_t> source = findColumn(cells, names.source);
      std::optional<size_t> target = findColumn(cells, names.target);
      if (source && target)
        return Header{cells.size(), *source, target, std::nullopt};
    }
    return std::nullopt;
  }
  std::optional<size_t> label = findColumn(cells, "label");
  if (rules.task == Task::Classify && !label)
    return std::nullopt;
  for (const TextColumns &names : kTextColumns) {
    std::optional<size_t> text = findColumn(cells, names.text);
    std::optional<size_t> pair = findColumn(cells, names.pair);
    if (text && (pair || !names.needsPair))
      return Header{cells.size(), *text, pair, label};
  }
  return std::nullopt;
}

/// Fails if `line` is the header of a table in another dialect.
void refuseOtherDialects(std::string_view line, const DataRules &rules) {
  if (trim(line).find('\r') != std::string_view::npos)
    fail("the lines end in a lone CR. Save the table with LF or CRLF");
  std::string unquoted(line);
  std::erase(unquoted, '"');
  for (auto [separator, name] :
       {std::pair(',', "commas"), {';', "semicolons"}, {'|', "bars"}})
    if (unquoted.find(separator) != std::string::npos &&
        parseHeader(unquoted, separator, rules))
      fail("the columns are separated by {}, and CSV is not supported yet. "
           "Save the table with tabs between its columns, or as JSON Lines",
           name);
  if (parseHeader(unquoted, '\t', rules))
    fail("the header is in quotes, but in TSV a quote is part of the text. "
         "Save the table without quoting");
}

Cells splitRow(std::string_view line, const Header &header) {
  Cells cells = split(line, '\t');
  while (cells.size() > header.width && trim(cells.back()).empty())
    cells.pop_back();
  // Editors drop the tabs at the end of a line, so unused columns may be
  // absent.
  if (cells.size() > header.width ||
      cells.size() <= std::max(header.text, header.label.value_or(0)))
    fail("the row has {}, but the header has {}. TSV has no quoting, so a text "
         "cannot hold a tab or a line break",
         formatCount(std::ssize(cells), "column"), header.width);
  cells.resize(header.width);
  return cells;
}

std::string describeColumns(const DataRules &rules) {
  if (rules.task == Task::Translate)
    return describeSideNames(rules);
  return rules.task == Task::Classify
             ? R"("text", "label" and, for pairs, "text_pair")"
             : R"("text")";
}

} // namespace

std::unique_ptr<Source> openTable(const MappedFile &file, Intake &intake) {
  const DataRules &rules = intake.getRules();
  std::unique_ptr<ExampleList> examples = intake.startList();
  std::optional<Header> header;
  int64_t titleLines = 0;
  forEachLine(file, [&](std::string_view line) {
    if (trim(line).empty())
      return;
    if (!header) {
      header = parseHeader(line, '\t', rules);
      if (!header) {
        refuseOtherDialects(line, rules);
        ++titleLines;
      }
      return;
    }
    Cells cells = splitRow(line, *header);
    std::string_view pair = header->pair ? cells[*header->pair] : "";
    if (rules.task == Task::Translate)
      intake.getSubwords().addPair(trim(cells[header->text]), trim(pair),
                                   *examples);
    else if (rules.task == Task::Classify)
      examples->add(intake.makeLabelled(cells[header->text], pair,
                                        trim(cells[*header->label])));
    else
      intake.addDocument(fmt::format("{}\n{}", cells[header->text], pair));
  });

  const std::string &path = file.getPath().native();
  if (!header)
    fail("{}: there is no header. The first line must name the columns, with "
         "tabs between them: {}",
         path, describeColumns(rules));
  if (titleLines > 0 && !intake.getSubwords().isLearning())
    note("{}: left out {} above the header", path,
         formatCount(titleLines, "line"));
  return examples;
}

} // namespace cogway::runtime
