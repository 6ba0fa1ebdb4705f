#include "runtime/Data/Cells.h"
#include "runtime/Data/Rows.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/TextReader.h"

namespace cogway::runtime {
namespace {

constexpr std::string_view kBlanks = " \t\r\n";

/// The size of the object or array that starts `text`, or 0 if it goes on.
size_t measureValue(std::string_view text) {
  int64_t depth = 0;
  bool isInString = false;
  for (size_t index = 0; index < text.size(); ++index) {
    char byte = text[index];
    if (byte == '"')
      isInString = !isInString;
    else if (isInString)
      index += byte == '\\' ? 1 : 0;
    else if (byte == '{' || byte == '[')
      ++depth;
    else if ((byte == '}' || byte == ']') && --depth == 0)
      return index + 1;
  }
  return 0;
}

/// Only finds where each object ends. Other threads parse them.
class JsonRows final : public RowReader {
public:
  explicit JsonRows(const MappedFile &file) : text(file) {
    isArray = skipBlanks() == '[';
    text.skip(isArray ? 1 : 0);
  }

  bool read(Row &row) override {
    return isArray ? readItem(row) : readLine(row);
  }

  std::string locate(int64_t number) const override {
    return text.locate(number);
  }

private:
  bool readLine(Row &row) {
    while (std::optional<std::string_view> line = text.readLine()) {
      row.number = text.getLine() - 1;
      row.json = trimCell(*line);
      if (row.json == "{")
        fail("{}: an object spans several lines. Put each row on one line, or "
             "make the whole file one array of rows",
             locate(row.number));
      if (!row.json.empty())
        return true;
    }
    return false;
  }

  bool readItem(Row &row) {
    if (skipBlanks() == ']') {
      text.skip(1);
      if (skipBlanks())
        refuse("more follows the array of rows");
      return false;
    }
    if (hasItem) {
      if (skipBlanks() != ',')
        refuse(skipBlanks() ? "expected ',' or ']' after a row"
                            : "the array of rows is never closed");
      text.skip(1);
    }
    hasItem = true;
    if (skipBlanks() != '{')
      refuse("expected a JSON object, for a row of the array");
    std::string_view shown = text.peek();
    size_t size = 0;
    while ((size = measureValue(shown)) == 0) {
      if (text.showsEnd())
        refuse("the row's object is never closed");
      shown = text.peekFurther();
    }
    row.number = text.getLine();
    row.json = shown.substr(0, size);
    text.skip(size);
    return true;
  }

  /// Returns the byte after them, which it leaves.
  std::optional<char> skipBlanks() {
    for (std::string_view shown; !(shown = text.peek()).empty();) {
      size_t first = shown.find_first_not_of(kBlanks);
      text.skip(std::min(first, shown.size()));
      if (first != std::string_view::npos)
        return shown[first];
    }
    return std::nullopt;
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    fail("{}: invalid JSON: {}", locate(text.getLine()), cause);
  }

  TextReader text;
  bool isArray;
  bool hasItem = false;
};

} // namespace

std::unique_ptr<RowReader> openJson(const MappedFile &file) {
  return std::make_unique<JsonRows>(file);
}

} // namespace cogway::runtime
