#include "runtime/Support/TextReader.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Lines.h"
#include "runtime/Support/Text.h"
#include "runtime/Tokenizer/Unicode.h"

#include <algorithm>
#include <utility>

using namespace std::string_view_literals;

namespace cogway::runtime {

static constexpr size_t kBlockBytes = 1 << 16;
static constexpr int64_t kLongestRow = 64 << 20;

/// By the byte-order mark, or by the zeros in the first Latin characters.
static Encoding detectEncoding(std::string_view contents) {
  if (contents.starts_with("\xff\xfe"))
    return Encoding::Utf16Little;
  if (contents.starts_with("\xfe\xff"))
    return Encoding::Utf16Big;
  auto isZero = [&](size_t index) {
    return index < contents.size() && contents[index] == 0;
  };
  if (isZero(0) != isZero(2) || isZero(1) != isZero(3) ||
      isZero(0) == isZero(1))
    return Encoding::Utf8;
  return isZero(0) ? Encoding::Utf16Big : Encoding::Utf16Little;
}

TextReader::TextReader(MappedFile mapped)
    : file(std::move(mapped)), encoding(detectEncoding(file.getContents())),
      rest(skipByteOrderMark(file.getContents())) {
  if (rest.starts_with("\xff\xfe\0\0"sv) || rest.starts_with("\0\0\xfe\xff"sv))
    refuse("", "the text is UTF-32. Save it as UTF-8");
  if (rest.starts_with("\xff\xfe") || rest.starts_with("\xfe\xff"))
    rest.remove_prefix(encoding == Encoding::Utf8 ? 0 : 2);
}

std::string TextReader::locate(int64_t number) const {
  return fmt::format("{}:{}", file.getPath().native(), number);
}

void TextReader::refuse(std::string_view before, std::string_view cause) {
  appendLines(before);
  fail("{}: {}", locate(line + std::ranges::count(getShown(), '\n')), cause);
}

/// A block ends neither inside a character nor inside a CRLF.
std::string_view TextReader::takeUtf8() {
  size_t size = std::min(rest.size(), kBlockBytes);
  while (size < std::min(rest.size(), kBlockBytes + 3) &&
         (!startsCharacter(rest[size]) || rest[size] == '\n'))
    ++size;
  if (rest.substr(size - 1).starts_with("\r\n"))
    ++size;
  std::string_view block = rest.substr(0, size);
  rest.remove_prefix(size);

  std::string_view unchecked = block;
  try {
    while (!unchecked.empty()) {
      if (static_cast<uint8_t>(unchecked.front()) < 0x80)
        unchecked.remove_prefix(1);
      else
        takeCharacter(unchecked);
    }
  } catch (const Error &error) {
    refuse(block.substr(0, size - unchecked.size()), error.what());
  }
  return block;
}

std::string TextReader::takeUtf16() {
  std::string block;
  auto peekUnit = [&] {
    if (rest.size() < 2)
      refuse(block, "the UTF-16 text ends in the middle of a character");
    auto first = static_cast<uint8_t>(rest[0]);
    auto second = static_cast<uint8_t>(rest[1]);
    return encoding == Encoding::Utf16Big ? first << 8 | second
                                          : second << 8 | first;
  };
  auto isHalf = [](Character unit, Character which) {
    return (unit & 0xfc00) == which;
  };
  constexpr Character kHigh = 0xd800, kLow = 0xdc00;
  while (!rest.empty() && (block.size() < kBlockBytes ||
                           (block.back() == '\r' && peekUnit() == '\n'))) {
    Character c = peekUnit();
    rest.remove_prefix(2);
    if (isHalf(c, kHigh) && isHalf(peekUnit(), kLow)) {
      c = 0x10000 + ((c - kHigh) << 10) + (peekUnit() - kLow);
      rest.remove_prefix(2);
    } else if (isHalf(c, kHigh) || isHalf(c, kLow)) {
      refuse(block, "the UTF-16 text has half of a surrogate pair");
    }
    appendCharacter(block, c);
  }
  return block;
}

void TextReader::appendLines(std::string_view text) {
  if (size_t end = endsLinesWithReturn ? std::string_view::npos
                                       : text.find_first_of("\r\n");
      end != std::string_view::npos) {
    // Writing CRLF to a stream that makes CRLF of each LF gives two CRs.
    end = text.find_first_not_of('\r', end);
    endsLinesWithReturn = end == std::string_view::npos || text[end] != '\n';
  }
  for (size_t end = 0; (end = text.find('\r')) != std::string_view::npos;
       text.remove_prefix(end + 1)) {
    buffer += text.substr(0, end);
    if (!text.substr(end + 1).starts_with('\n'))
      buffer += *endsLinesWithReturn ? '\n' : '\r';
  }
  buffer += text;
}

void TextReader::readBlock() {
  buffer.erase(0, std::exchange(start, 0));
  if (encoding == Encoding::Utf8)
    appendLines(takeUtf8());
  else
    appendLines(takeUtf16());
  trail.advanceTo(rest);
}

std::string_view TextReader::peek(size_t least) {
  while (getShown().size() < least && !showsEnd())
    readBlock();
  return getShown();
}

std::string_view TextReader::peekFurther() {
  size_t shown = getShown().size();
  if (std::cmp_greater(shown, kLongestRow))
    fail("{}: the row is longer than {}, or a quote in it is never closed",
         locate(line), formatBytes(kLongestRow));
  // Doubling keeps it cheap to parse the row from its start each time.
  return peek(std::min<size_t>(2 * shown, kLongestRow) + 1);
}

void TextReader::skip(size_t bytes) {
  line += std::ranges::count(getShown().substr(0, bytes), '\n');
  start += bytes;
}

std::optional<std::string_view> TextReader::readLine() {
  std::string_view text = peek();
  if (text.empty())
    return std::nullopt;
  size_t end = 0;
  while ((end = text.find('\n')) == std::string_view::npos && !showsEnd())
    text = peekFurther();
  start += end == std::string_view::npos ? text.size() : end + 1;
  ++line;
  text = text.substr(0, end);
  return text.substr(0, text.find_last_not_of('\r') + 1);
}

} // namespace cogway::runtime
