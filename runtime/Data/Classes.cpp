#include "runtime/Data/Classes.h"

#include "runtime/Data/Inputs.h"
#include "runtime/Data/Rows.h"
#include "runtime/Data/Source.h"
#include "runtime/Records/Features.h"
#include "runtime/Records/RecordFile.h"
#include "runtime/Support/Error.h"

namespace cogway::runtime {

static void countRecords(const std::string &path, LabelCensus &census) {
  RecordReader reader(path);
  for (std::string record; reader.read(record);)
    atPlace(reader.getPlace(), [&] {
      for (int64_t number : Features(record).getIntegers("label_ids"))
        census.add({"", number}, [&] { return reader.getPlace(); });
    });
}

std::vector<std::string> findClasses(std::span<const std::string> patterns,
                                     Task task, const ColumnNames &columns,
                                     std::span<const std::string> known,
                                     int threads) {
  DataRules rules{};
  rules.task = task;
  rules.columns = columns;
  rules.threads = threads;
  LabelCensus census(task, known);
  for (const Input &input : listInputs(patterns, rules)) {
    MappedFile file(input.path);
    Format format = detectFormat(file, task);
    if (format == Format::Records) {
      countRecords(input.path, census);
      continue;
    }
    std::unique_ptr<RowReader> reader = openRows(file, format, rules);
    forEachRow(
        *reader, rules, [](Row &) {},
        [&](Row &row) { countLabels(row, *reader, census); });
  }
  return census.chooseClasses();
}

} // namespace cogway::runtime
