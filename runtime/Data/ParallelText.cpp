#include "runtime/Data/Rows.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"
#include "runtime/Support/TextReader.h"

namespace cogway::runtime {
namespace {

struct LineCounts {
  int64_t all = 0;
  int64_t blank = 0;
  /// Without the blank ones at the end.
  int64_t needed = 0;

  std::string describe() const {
    return formatCount(all, "line") +
           (blank > 0 ? fmt::format(" ({} blank)", blank) : "");
  }
};

LineCounts countLines(const MappedFile &file) {
  LineCounts counts;
  TextReader text(file);
  while (std::optional<std::string_view> line = text.readLine()) {
    ++counts.all;
    if (trim(*line).empty())
      ++counts.blank;
    else
      counts.needed = counts.all;
  }
  return counts;
}

/// Fails unless the two files' lines pair up.
int64_t countPairs(const MappedFile &source, const MappedFile &target) {
  LineCounts sources = countLines(source);
  LineCounts targets = countLines(target);
  // With as many texts, one side ends later only if a stray blank line has
  // pushed the rest of it down.
  bool isShifted = sources.needed != targets.needed &&
                   sources.all - sources.blank == targets.all - targets.blank;
  if (sources.needed > targets.all || targets.needed > sources.all || isShifted)
    fail("{} has {}, but {} has {}. Each line needs its translation on the "
         "same line of the other file",
         source.getPath().native(), sources.describe(),
         target.getPath().native(), targets.describe());
  return std::max(sources.needed, targets.needed);
}

class ParallelText final : public RowReader {
public:
  ParallelText(const MappedFile &source, const MappedFile &target)
      : pairs(countPairs(source, target)), sources(source), targets(target) {}

  bool read(Row &row) override {
    row.number = sources.getLine();
    if (row.number > pairs)
      return false;
    row.text = trim(sources.readLine().value_or(""));
    row.pair = trim(targets.readLine().value_or(""));
    return true;
  }

  std::string locate(int64_t number) const override {
    return sources.locate(number) + " and " + targets.locate(number);
  }

private:
  int64_t pairs;
  TextReader sources;
  TextReader targets;
};

} // namespace

std::unique_ptr<RowReader> openParallelText(const MappedFile &source,
                                            const MappedFile &target) {
  return std::make_unique<ParallelText>(source, target);
}

} // namespace cogway::runtime
