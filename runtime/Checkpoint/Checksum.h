// Safetensors files that carry a checksum in their metadata.

#ifndef COGWAY_RUNTIME_CHECKPOINT_CHECKSUM_H
#define COGWAY_RUNTIME_CHECKPOINT_CHECKSUM_H

#include "runtime/Weights/Safetensors.h"

namespace cogway::runtime {

using Consumer = std::function<void(std::string_view)>;

/// Writes the file atomically, and returns its checksum. `tensors` are sorted
/// by name, and `produce` passes on the bytes of the one with that index.
std::string
writeChecked(const std::filesystem::path &path, Metadata metadata,
             std::span<const TensorInfo> tensors,
             const std::function<void(size_t, const Consumer &)> &produce);

/// Returns the checksum. Fails unless the file matches it.
std::string verifyChecksum(const SafetensorsFile &file);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_CHECKPOINT_CHECKSUM_H
