// A training binary is the prebuilt `cogway-trainer`, then a program, then a
// trailer that holds the program's size and checksum.

#ifndef COGWAY_RUNTIME_PACKAGE_PACKAGE_H
#define COGWAY_RUNTIME_PACKAGE_PACKAGE_H

#include "runtime/Program/Program.h"

#include <cstdint>
#include <filesystem>
#include <span>

namespace cogway::runtime {

/// Writes an executable training binary to `output`, atomically. `stub` is the
/// prebuilt `cogway-trainer`.
void writeTrainer(const std::filesystem::path &stub,
                  std::span<const uint8_t> program,
                  const std::filesystem::path &output);

/// The program in a training binary. Fails if it is missing or damaged.
Program readTrainer(const std::filesystem::path &trainer);

/// The program in the running binary.
Program readOwnProgram();

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_PACKAGE_PACKAGE_H
