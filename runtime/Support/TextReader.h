// Reads a text file as it would be in UTF-8 with LF for its line ends.

#ifndef COGWAY_RUNTIME_SUPPORT_TEXTREADER_H
#define COGWAY_RUNTIME_SUPPORT_TEXTREADER_H

#include "runtime/Support/Files.h"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace cogway::runtime {

enum class Encoding : uint8_t { Utf8, Utf16Little, Utf16Big };

/// The text has no byte-order mark. CRLF becomes LF, and so does a lone CR if
/// the first line ends in one. Errors name the file and the line. A view is
/// valid until the next call that may read.
class TextReader {
public:
  explicit TextReader(MappedFile file);

  /// At least `least` bytes of what comes next, or all of it.
  std::string_view peek(size_t least = 1);
  /// More than before, for a row that has not ended. Fails if that is too long.
  std::string_view peekFurther();
  /// Whether `peek` shows all that is left.
  bool showsEnd() const { return rest.empty(); }
  /// Moves past bytes that `peek` has shown.
  void skip(size_t bytes);

  /// The next line, without its end.
  std::optional<std::string_view> readLine();

  /// The line that comes next, from 1.
  int64_t getLine() const { return line; }
  /// "train.csv:7".
  std::string locate(int64_t number) const;
  const MappedFile &getFile() const { return file; }

private:
  std::string_view getShown() const {
    return std::string_view(buffer).substr(start);
  }
  void readBlock();
  std::string_view takeUtf8();
  std::string takeUtf16();
  void appendLines(std::string_view text);
  /// `before` is the part of a block that comes before the fault.
  [[noreturn]] void refuse(std::string_view before, std::string_view cause);

  MappedFile file;
  Trail trail{file};
  Encoding encoding;
  /// Of the file.
  std::string_view rest;
  /// Unknown until a line has ended.
  std::optional<bool> endsLinesWithReturn;

  std::string buffer;
  size_t start = 0;
  int64_t line = 1;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_SUPPORT_TEXTREADER_H
