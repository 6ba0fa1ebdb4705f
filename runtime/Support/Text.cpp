#include "runtime/Support/Text.h"

#include "runtime/Support/Caller.h"
#include "runtime/Support/Error.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <cstdio>

namespace cogway::runtime {

static std::atomic<bool> isSilent = false;

void silenceOutput(bool silences) { isSilent = silences; }

void printResult(std::string_view text) {
  if (isSilent)
    return;
  if (Caller *caller = Caller::find())
    return caller->takeResult(text);
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() ||
      std::fflush(stdout) != 0)
    failWithErrno("write to", "standard output");
}

void printDiagnostic(std::string_view text) {
  if (isSilent)
    return;
  if (Caller *caller = Caller::find())
    return caller->takeDiagnostic(text);
  std::fwrite(text.data(), 1, text.size(), stderr);
}

std::string formatBytes(int64_t bytes) {
  if (bytes < 1024)
    return formatCount(bytes, "byte");
  constexpr std::array kUnits{"KiB", "MiB", "GiB", "TiB"};
  double amount = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); ++unit)
    amount /= 1024;
  return fmt::format("{:.1f} {}", amount, kUnits[unit]);
}

std::string formatDuration(double seconds) {
  int64_t whole = std::llround(seconds);
  if (whole < 3600)
    return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60,
                     whole % 60);
}

std::string formatCount(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string formatBriefly(std::span<const std::string> items) {
  size_t shown = std::min<size_t>(items.size(), 3);
  std::string text = fmt::format("{}", fmt::join(items.first(shown), ", "));
  if (shown < items.size())
    text += fmt::format(" and {} more", items.size() - shown);
  return text;
}

std::string_view takeLine(std::string_view &text) {
  std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::string toLower(std::string_view text) {
  std::string lower(text);
  for (char &letter : lower)
    if (letter >= 'A' && letter <= 'Z')
      letter += 'a' - 'A';
  return lower;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t start = 0; start <= text.size(); start += parts.back().size() + 1)
    parts.push_back(text.substr(start, text.find(separator, start) - start));
  return parts;
}

} // namespace cogway::runtime
