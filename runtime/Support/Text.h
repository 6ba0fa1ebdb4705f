// Text for the user: results on standard output, the rest on standard error.

#ifndef COGWAY_RUNTIME_SUPPORT_TEXT_H
#define COGWAY_RUNTIME_SUPPORT_TEXT_H

#include <fmt/core.h>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace cogway::runtime {

/// From now on, the next three write nothing: another process speaks for this
/// one.
void silenceOutput(bool silences = true);

/// Writes to standard output at once. Fails if the text is lost.
void printResult(std::string_view text);

/// Writes to standard error. Losing such text is no reason to stop a run.
void printDiagnostic(std::string_view text);

/// Writes a line to standard error.
template <typename... Args>
void note(fmt::format_string<Args...> format, Args &&...args) {
  printDiagnostic(fmt::format(format, std::forward<Args>(args)...) + '\n');
}

/// "1.5 GiB".
std::string formatBytes(int64_t bytes);
/// "2:05", or "1:02:05".
std::string formatDuration(double seconds);
/// "1 example", or "2 examples".
std::string formatCount(int64_t count, std::string_view noun);
/// "a, b, c and 9 more".
std::string formatBriefly(std::span<const std::string> items);

/// Removes the first line from `text`, and returns it without its "\n".
std::string_view takeLine(std::string_view &text);

/// Without the spaces, tabs and carriage returns at either end.
std::string_view trim(std::string_view text);
/// Changes only ASCII letters.
std::string toLower(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_SUPPORT_TEXT_H
