// The patterns by which options pick tensors.

#ifndef COGWAY_RUNTIME_SUPPORT_PATTERNS_H
#define COGWAY_RUNTIME_SUPPORT_PATTERNS_H

#include <fnmatch.h>

#include <string>

namespace cogway::runtime {

/// As in a shell, except that `*` also matches dots and slashes.
inline bool matchesPattern(const std::string &pattern,
                           const std::string &name) {
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_SUPPORT_PATTERNS_H
