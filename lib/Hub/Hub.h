// Models by their names on the Hugging Face Hub, through its standard cache.
// What is in the cache already needs no network.

#ifndef COGWAY_LIB_HUB_HUB_H
#define COGWAY_LIB_HUB_HUB_H

#include "lib/Hub/Name.h"

#include <filesystem>
#include <span>

namespace cogway::hub {

/// The model's folder in the cache, with its config and those of the `files`
/// that the model has. It may lack the weights.
std::filesystem::path fetchModel(const Name &name,
                                 std::span<const std::string_view> files);

/// Whether `folder` is a model's folder in the cache.
bool isSnapshot(const std::filesystem::path &folder);

/// Adds the weights to such a folder. Fails if they are not safetensors.
void fetchWeights(const std::filesystem::path &folder);

} // namespace cogway::hub

#endif // COGWAY_LIB_HUB_HUB_H
