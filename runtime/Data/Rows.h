// The rows of every format that has any, in one form. A new format is a
// `RowReader` and a case in `openRows`.

#ifndef COGWAY_RUNTIME_DATA_ROWS_H
#define COGWAY_RUNTIME_DATA_ROWS_H

#include "runtime/Data/Labels.h"
#include "runtime/Data/Source.h"
#include "runtime/Support/Json.h"

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace cogway::runtime {

/// A reader fills in the first group, or only the number and `json`. Any thread
/// can then do the rest.
struct Row {
  /// Of its first line, or in Parquet its own. Both count from 1.
  int64_t number = 0;
  std::string json;
  /// The parts that a `Layout` names.
  std::string text, pair;
  bool isPrompt = false;
  std::vector<std::string> words;
  /// As the file spells them: one, or a tag for each word or token.
  std::vector<std::string> labels;

  /// Whether it has tokens, or the fields of `custom`, in place of texts. They
  /// are in `object` until the work on the row is done.
  bool hasTokens = false;
  std::optional<JsonObject> object;
  /// What `labels` mean. A tag that is not scored has none.
  std::vector<std::optional<Label>> classes;
  std::optional<float> value;

  /// What the row has become. The examples have no class or value yet, and
  /// each tag among their labels is an index into `classes`.
  std::vector<Example> examples;
  /// Or what `encodeDocument` gave.
  std::vector<int32_t> document;
  bool isTooLong = false;
};

class RowReader {
public:
  RowReader() = default;
  RowReader(const RowReader &) = delete;
  RowReader &operator=(const RowReader &) = delete;
  virtual ~RowReader() = default;

  /// Fills an empty row, or returns false at the end. Errors name the place.
  virtual bool read(Row &row) = 0;
  /// "train.csv:7". Any thread may call it.
  virtual std::string locate(int64_t number) const = 0;

  /// The names that the file gives to the numbers of its labels, if any.
  Names getClasses() const { return classes; }
  /// What the user should know of the way that it was read, a line each.
  const std::vector<std::string> &getRemarks() const { return remarks; }

protected:
  std::vector<std::string> classes;
  std::vector<std::string> remarks;
};

/// In each of these, `rules` must outlive the reader. `Format::Text` is a table
/// or CoNLL, or without labels may have a text on each line.
std::unique_ptr<RowReader> openRows(const MappedFile &file, Format format,
                                    const DataRules &rules);

/// CSV or TSV, under a header.
std::unique_ptr<RowReader> openTable(const MappedFile &file,
                                     const DataRules &rules);

/// An object on each line, or one array of objects.
std::unique_ptr<RowReader> openJson(const MappedFile &file);

std::unique_ptr<RowReader> openParquet(const MappedFile &file,
                                       const DataRules &rules);

/// A word and its tags on each line, with a blank line after each sentence.
std::unique_ptr<RowReader> openConll(const MappedFile &file,
                                     const DataRules &rules);
/// Whether text that need not have tags has that form.
bool startsAsConll(const MappedFile &file, const DataRules &rules);

/// Texts and their translations, line by line.
std::unique_ptr<RowReader> openParallelText(const MappedFile &source,
                                            const MappedFile &target);

/// Those of an object's keys that `readObject` may read. Fails if one that the
/// task needs is missing.
std::vector<std::string> selectKeys(Names keys, const DataRules &rules);
/// Takes the row's parts from its `json`.
void readObject(Row &row, const DataRules &rules);

/// Completes each row and calls `work` on it, on several threads. Then calls
/// `finish` on each in order, on this thread. Errors gain the row's place.
void forEachRow(RowReader &reader, const DataRules &rules,
                const std::function<void(Row &)> &work,
                const std::function<void(Row &)> &finish);

/// Adds the row's classes to `census`, and returns their indices there, with
/// `kIgnoredLabel` for a tag that is not scored.
std::vector<int32_t> countLabels(const Row &row, const RowReader &reader,
                                 LabelCensus &census);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_DATA_ROWS_H
