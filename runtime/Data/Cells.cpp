#include "runtime/Data/Cells.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"
#include "runtime/Tokenizer/Unicode.h"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace cogway::runtime {

static constexpr size_t kNowhere = std::string_view::npos;

/// Where the cell ends whose opening quote is at `open`: after its closing
/// quote and any blanks. Nowhere if `text` has no closing quote.
static size_t readQuoted(std::string_view text, size_t open,
                         std::string &cell) {
  for (size_t from = open + 1, close = 0;
       (close = text.find('"', from)) != kNowhere; from = close + 2) {
    cell += text.substr(from, close - from);
    if (!text.substr(close + 1).starts_with('"'))
      return std::min(text.find_first_not_of(" \r", close + 1), text.size());
    cell += '"';
  }
  return kNowhere;
}

size_t splitRow(std::string_view text, bool isWhole, Dialect dialect,
                std::vector<std::string> &cells) {
  auto endsCell = [&](size_t place) {
    return place == text.size() || text[place] == dialect.separator ||
           text[place] == '\n';
  };
  cells.clear();
  for (size_t start = 0, end = 0;; start = end + 1) {
    std::string &cell = cells.emplace_back();
    size_t first = std::min(text.find_first_not_of(' ', start), text.size());
    bool isQuoted = dialect.hasQuotes && text.substr(first).starts_with('"');
    if (isQuoted) {
      end = readQuoted(text, first, cell);
      if (end == kNowhere && !isWhole)
        return 0;
      isQuoted = end != kNowhere && endsCell(end);
      // After a space, as people type it, a quote may just as well be text.
      if (!isQuoted && first == start)
        fail("cell {} starts with a quote, but {}. In CSV, a text with a quote "
             "goes in quotes, and its own are doubled",
             cells.size(),
             end == kNowhere ? "nothing closes it"
                             : "text follows the closing one");
    }
    if (!isQuoted) {
      for (end = start; !endsCell(end);)
        ++end;
      cell = text.substr(start, end - start);
    }
    if (end < text.size() && text[end] == dialect.separator)
      continue;
    if (!isQuoted)
      cell.erase(cell.find_last_not_of('\r') + 1);
    if (end < text.size())
      return end + 1;
    return isWhole ? end : 0;
  }
}

std::string_view trimCell(std::string_view cell) {
  for (size_t size = 0; size != cell.size();) {
    cell = trim(cell);
    size = cell.size();
    // Files that are joined keep their byte-order marks.
    for (std::string_view blank : {"\n", "\u00a0", "\ufeff"}) {
      if (cell.starts_with(blank))
        cell.remove_prefix(blank.size());
      if (cell.ends_with(blank))
        cell.remove_suffix(blank.size());
    }
  }
  return cell;
}

std::vector<std::string> splitWords(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  std::vector<std::string> words;
  for (size_t start = 0, end = 0;
       (start = text.find_first_not_of(kBlanks, end)) != kNowhere;) {
    end = text.find_first_of(kBlanks, start);
    words.emplace_back(text.substr(start, end - start));
  }
  return words;
}

std::optional<double> parseDecimal(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-"))
    text.remove_prefix(1);
  double number = 0;
  auto [stop, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || stop != text.end() || !std::isfinite(number))
    return std::nullopt;
  return number;
}

std::string quote(std::string_view text) {
  constexpr size_t kLongest = 60;
  std::string shown;
  for (char byte : text) {
    if (shown.size() >= kLongest && startsCharacter(byte))
      return '\'' + shown + "...'";
    if (static_cast<uint8_t>(byte) < ' ' || byte == '\x7f')
      shown += fmt::format("\\x{:02x}", byte);
    else
      shown += byte;
  }
  return '\'' + shown + '\'';
}

std::string quoteAll(std::span<const std::string> texts) {
  constexpr size_t kMost = 40;
  std::string list;
  for (const std::string &text : texts.first(std::min(texts.size(), kMost)))
    list += (list.empty() ? "" : ", ") + quote(text);
  if (texts.size() > kMost)
    list += fmt::format(" and {} more", texts.size() - kMost);
  return list;
}

} // namespace cogway::runtime
