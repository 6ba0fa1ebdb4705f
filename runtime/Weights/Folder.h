// Finds the weights in a Hugging Face model folder.

#ifndef COGWAY_RUNTIME_WEIGHTS_FOLDER_H
#define COGWAY_RUNTIME_WEIGHTS_FOLDER_H

#include <filesystem>
#include <string>
#include <vector>

namespace cogway::runtime {

inline constexpr const char *kConfigFile = "config.json";
inline constexpr const char *kWeightsFile = "model.safetensors";
inline constexpr const char *kShardIndexFile = "model.safetensors.index.json";

/// The folder's `model.safetensors`, or the shards that its index names, or
/// nothing if it has no weights. Fails if the weights are in a format that
/// cannot be read, such as `pytorch_model.bin`.
std::vector<std::filesystem::path>
findWeightFiles(const std::filesystem::path &folder);

/// The same, but it fails if there are none.
std::vector<std::filesystem::path>
getWeightFiles(const std::filesystem::path &folder);

/// A hash of the contents of those files.
std::string hashBaseWeights(const std::filesystem::path &folder);

/// These two take a folder of adapters for weights too. The hash is that of
/// `Recipe.weights_hash`.
bool holdsWeights(const std::filesystem::path &folder);
std::string hashWeights(const std::filesystem::path &folder);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_WEIGHTS_FOLDER_H
