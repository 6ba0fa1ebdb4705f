// Checks a serialised program before anything relies on it.

#ifndef COGWAY_RUNTIME_PROGRAM_VERIFIER_H
#define COGWAY_RUNTIME_PROGRAM_VERIFIER_H

#include <cstdint>
#include <span>

namespace cogway::runtime {

/// Fails unless `bytes` are a well-formed program of the current version, with
/// every index, offset and size in range. The machine code is taken on trust.
void verifyProgram(std::span<const uint8_t> bytes);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_PROGRAM_VERIFIER_H
