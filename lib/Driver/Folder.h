// What a Hugging Face model folder holds.

#ifndef COGWAY_LIB_DRIVER_FOLDER_H
#define COGWAY_LIB_DRIVER_FOLDER_H

#include "runtime/Weights/Folder.h"

#include <filesystem>
#include <string>
#include <vector>

namespace cogway::driver {

using runtime::kConfigFile;

/// The file or folder of `--model`. If there is none, it is a name on the hub,
/// and all but the weights is downloaded now.
std::filesystem::path findModel(const std::string &model);

/// The model that the adapters in `folder` are for, found in the same way. Any
/// other folder is its own.
std::filesystem::path findBaseModel(const std::filesystem::path &folder);

/// Empty unless `folder` is in the hub's cache.
std::string getHubName(const std::filesystem::path &folder);

/// Whether it has weights or a tokenizer. This downloads nothing.
bool hasMoreThanConfig(const std::filesystem::path &folder);

/// In any format, so that weights which cannot be read are an error when they
/// are needed, and never a silent fresh start. A model from the hub gets its
/// weights now, so ask only when they are needed.
bool hasWeights(const std::filesystem::path &folder);

bool hasTokenizer(const std::filesystem::path &folder);

/// The files that go with the trained weights unchanged: the tokenizer's, and
/// the settings for generation.
std::vector<std::filesystem::path>
findCompanionFiles(const std::filesystem::path &folder);

} // namespace cogway::driver

#endif // COGWAY_LIB_DRIVER_FOLDER_H
