// What a Hugging Face model folder holds.

#ifndef COGWAY_LIB_DRIVER_FOLDER_H
#define COGWAY_LIB_DRIVER_FOLDER_H

#include <filesystem>
#include <vector>

namespace cogway::driver {

inline constexpr const char *kConfigFile = "config.json";

/// In any format, so that weights which cannot be read are an error when they
/// are needed, and never a silent fresh start.
bool hasWeights(const std::filesystem::path &folder);

bool hasTokenizer(const std::filesystem::path &folder);

/// The files that go with the trained weights unchanged: the tokenizer's, and
/// the settings for generation.
std::vector<std::filesystem::path>
findCompanionFiles(const std::filesystem::path &folder);

} // namespace cogway::driver

#endif // COGWAY_LIB_DRIVER_FOLDER_H
