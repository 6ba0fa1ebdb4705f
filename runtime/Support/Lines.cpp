#include "runtime/Support/Lines.h"

#include "runtime/Support/Text.h"

namespace cogway::runtime {

std::string_view skipByteOrderMark(std::string_view text) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

LineReader::LineReader(const MappedFile &file)
    : rest(skipByteOrderMark(file.getContents())), trail(file) {}

std::optional<std::string_view> LineReader::read() {
  if (rest.empty())
    return std::nullopt;
  trail.advanceTo(rest);
  std::string_view line = takeLine(rest);
  if (line.ends_with('\r'))
    line.remove_suffix(1);
  return line;
}

} // namespace cogway::runtime
