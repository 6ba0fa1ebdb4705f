// MLIR's parser, printer and attribute walkers recurse without a limit, so a
// user's file is measured before any of them sees it.

#ifndef COGWAY_LIB_DRIVER_NESTING_H
#define COGWAY_LIB_DRIVER_NESTING_H

#include <string_view>

namespace cogway::driver {

/// Throws a `runtime::Error` if `text`, with its aliases expanded, is nested
/// too deeply or is too long. Other faults are left to the parser.
void checkNesting(std::string_view path, std::string_view text);

} // namespace cogway::driver

#endif // COGWAY_LIB_DRIVER_NESTING_H
