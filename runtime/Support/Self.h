// Where this code was loaded from.

#ifndef COGWAY_RUNTIME_SUPPORT_SELF_H
#define COGWAY_RUNTIME_SUPPORT_SELF_H

#include <filesystem>

namespace cogway::runtime {

/// The shared library that holds it, or else a link to the running program.
std::filesystem::path findOwnFile();

/// Where Cogway's other programs are: beside a program, or in `bin` beside a
/// shared library.
std::filesystem::path findProgramFolder();

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_SUPPORT_SELF_H
