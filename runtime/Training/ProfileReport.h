// What `--profile` shows.

#ifndef COGWAY_RUNTIME_TRAINING_PROFILEREPORT_H
#define COGWAY_RUNTIME_TRAINING_PROFILEREPORT_H

#include "runtime/Executor/Executor.h"

#include <filesystem>

namespace cogway::runtime {

/// Prints a row for each kernel, slowest first, and writes the first steps to
/// `trace` in Chrome's format.
void reportProfile(Executor &executor, const std::filesystem::path &trace);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TRAINING_PROFILEREPORT_H
