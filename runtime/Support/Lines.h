// Reads a text file a line at a time.

#ifndef COGWAY_RUNTIME_SUPPORT_LINES_H
#define COGWAY_RUNTIME_SUPPORT_LINES_H

#include "runtime/Support/Files.h"

#include <optional>
#include <string_view>

namespace cogway::runtime {

std::string_view skipByteOrderMark(std::string_view text);

class LineReader {
public:
  /// `file` must outlive this.
  explicit LineReader(const MappedFile &file);

  /// The next line, without its line end or a byte-order mark.
  std::optional<std::string_view> read();

private:
  std::string_view rest;
  Trail trail;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_SUPPORT_LINES_H
