// What text files may start with.

#ifndef COGWAY_RUNTIME_SUPPORT_LINES_H
#define COGWAY_RUNTIME_SUPPORT_LINES_H

#include <string_view>

namespace cogway::runtime {

inline std::string_view skipByteOrderMark(std::string_view text) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_SUPPORT_LINES_H
