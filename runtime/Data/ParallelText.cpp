#include "runtime/Data/Intake.h"
#include "runtime/Data/Source.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Lines.h"
#include "runtime/Support/Text.h"
#include "runtime/Tokenizer/Unicode.h"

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

LineCounts checkLines(const MappedFile &file) {
  LineCounts counts;
  bool hasLoneReturn = false;
  forEachLine(file, [&](std::string_view line) {
    checkUtf8(line);
    ++counts.all;
    if (trim(line).empty())
      ++counts.blank;
    else
      counts.needed = counts.all;
    hasLoneReturn |= trim(line).find('\r') != std::string_view::npos;
  });
  if (hasLoneReturn && counts.needed == 1)
    fail("{}: the lines end in a lone CR. Save the file with LF or CRLF",
         file.getPath().native());
  return counts;
}

} // namespace

std::unique_ptr<Source> openParallelText(const MappedFile &source,
                                         const MappedFile &target,
                                         Intake &intake) {
  const std::string &sourcePath = source.getPath().native();
  const std::string &targetPath = target.getPath().native();
  LineCounts sources = checkLines(source);
  LineCounts targets = checkLines(target);
  // With as many texts, one side ends later only if a stray blank line has
  // pushed the rest of it down.
  bool isShifted = sources.needed != targets.needed &&
                   sources.all - sources.blank == targets.all - targets.blank;
  if (sources.needed > targets.all || targets.needed > sources.all || isShifted)
    fail("{} has {}, but {} has {}. Each line needs its translation on the "
         "same line of the other file",
         sourcePath, sources.describe(), targetPath, targets.describe());

  std::unique_ptr<ExampleList> examples = intake.startList();
  LineReader sourceLines(source);
  LineReader targetLines(target);
  for (int64_t line = 1; line <= std::max(sources.needed, targets.needed);
       ++line)
    atPlace(
        fmt::format("{0}:{2} and {1}:{2}", sourcePath, targetPath, line), [&] {
          intake.getSubwords().addPair(trim(sourceLines.read().value_or("")),
                                       trim(targetLines.read().value_or("")),
                                       *examples);
        });
  return examples;
}

} // namespace cogway::runtime
