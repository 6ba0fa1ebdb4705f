#include "runtime/Data/Rows.h"

#include "runtime/ABI/Names.h"
#include "runtime/Data/Cells.h"
#include "runtime/Data/Header.h"
#include "runtime/Data/Workers.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"
#include "runtime/Support/TextReader.h"

#include <cmath>
#include <exception>
#include <limits>

namespace cogway::runtime {
namespace {

/// A text on each line. A blank one is a row too, so that results line up with
/// the lines, unless only blank ones follow.
class Lines final : public RowReader {
public:
  explicit Lines(const MappedFile &file) : text(file) {}

  bool read(Row &row) override {
    while (nextNumber > lastNumber) {
      std::optional<std::string_view> line = text.readLine();
      if (!line)
        return false;
      if (!isBlank(*line)) {
        last = *line;
        lastNumber = text.getLine() - 1;
      }
    }
    row.number = nextNumber++;
    if (row.number == lastNumber)
      row.text = last;
    return true;
  }

  std::string locate(int64_t number) const override {
    return text.locate(number);
  }

private:
  TextReader text;
  int64_t nextNumber = 1;
  /// The latest line that is not blank.
  std::string last;
  int64_t lastNumber = 0;
};

float readValue(std::string_view label) {
  std::optional<double> number = parseDecimal(trimCell(label));
  if (!number)
    fail("the label {} is not a number", quote(label));
  if (std::abs(*number) > std::numeric_limits<float>::max())
    fail("the label {} is too large for f32", quote(label));
  return static_cast<float>(*number);
}

std::optional<Label> readClass(std::string_view text, const Row &row,
                               Names declared, Task task) {
  Label label = Label::parse(text);
  if (!label.number)
    return label;
  int64_t number = *label.number;
  if (number == abi::kIgnoredLabel && task == Task::ClassifyTokens)
    return std::nullopt;
  if (declared.empty())
    return row.hasTokens ? Label{"", number} : label;
  if (number < 0 || number >= std::ssize(declared))
    fail("label {} is out of range: the file names the classes from 0 to {}{}",
         number, declared.size() - 1,
         number == -1 ? ", and -1 marks a row that has no label" : "");
  return Label{Label::parse(declared[number]).name, number};
}

void complete(Row &row, Names declared, const DataRules &rules) {
  if (!row.json.empty() || row.object)
    readObject(row, rules);
  bool tagsWords = rules.task == Task::ClassifyTokens && !row.hasTokens;
  if (tagsWords && row.words.empty())
    row.words = splitWords(row.text);
  if (!readsLabels(rules))
    return;
  if (tagsWords && row.words.size() != row.labels.size())
    fail("the row has {}, but {}", formatCount(std::ssize(row.words), "word"),
         formatCount(std::ssize(row.labels), "tag"));
  row.classes.reserve(row.labels.size());
  for (const std::string &label : row.labels) {
    if (isBlank(label))
      fail("the {} is empty", tagsWords ? "tag of a word" : "label");
    if (rules.task == Task::Regress)
      row.value = readValue(label);
    else
      row.classes.push_back(readClass(label, row, declared, rules.task));
  }
}

/// About how much work it is. The constant keeps a job of short rows small.
size_t weigh(const Row &row) {
  return 64 + row.json.size() + row.text.size() + row.pair.size() +
         8 * row.words.size();
}

} // namespace

std::unique_ptr<RowReader> openRows(const MappedFile &file, Format format,
                                    const DataRules &rules) {
  switch (format) {
  case Format::JsonLines:
    return openJson(file);
  case Format::Table:
    return openTable(file, rules);
  case Format::Parquet:
    return openParquet(file, rules);
  case Format::Text:
  case Format::Records:
    break;
  }
  if (rules.task == Task::ClassifyTokens &&
      (!rules.ignoresLabels || startsAsConll(file, rules)))
    return openConll(file, rules);
  if (!rules.ignoresLabels || startsAsTable(file, rules))
    return openTable(file, rules);
  return std::make_unique<Lines>(file);
}

void forEachRow(RowReader &reader, const DataRules &rules,
                const std::function<void(Row &)> &work,
                const std::function<void(Row &)> &finish) {
  struct Chunk {
    std::vector<Row> rows;
    size_t done = 0;
  };
  // Unlike `atPlace`, this spells the place only if it is needed.
  auto atRow = [&](const Row &row, const auto &body) {
    try {
      body();
    } catch (const Error &error) {
      fail("{}: {}", reader.locate(row.number), error.what());
    }
  };
  bool hasEnded = false;
  std::exception_ptr failure;
  runInOrder(rules.threads, [&]() -> std::optional<Job> {
    if (failure)
      std::rethrow_exception(failure);
    if (hasEnded)
      return std::nullopt;
    auto chunk = std::make_shared<Chunk>();
    try {
      for (size_t bytes = 0; bytes < kJobBytes && !hasEnded;) {
        Row row;
        hasEnded = !reader.read(row);
        bytes += weigh(row);
        if (!hasEnded)
          chunk->rows.push_back(std::move(row));
      }
    } catch (const Error &) {
      // The rows before it may have an error of their own.
      failure = std::current_exception();
    }
    return Job{[&, chunk] {
                 for (Row &row : chunk->rows) {
                   atRow(row, [&] {
                     complete(row, reader.getClasses(), rules);
                     work(row);
                   });
                   row.object.reset();
                   ++chunk->done;
                 }
               },
               [&, chunk] {
                 for (Row &row : std::span(chunk->rows).first(chunk->done))
                   atRow(row, [&] { finish(row); });
               }};
  });
}

std::vector<int32_t> countLabels(const Row &row, const RowReader &reader,
                                 LabelCensus &census) {
  census.declare(reader.getClasses());
  auto locate = [&] { return reader.locate(row.number); };
  std::vector<int32_t> indices;
  indices.reserve(row.classes.size());
  for (const std::optional<Label> &label : row.classes)
    indices.push_back(label ? census.add(*label, locate) : abi::kIgnoredLabel);
  return indices;
}

} // namespace cogway::runtime
