// Reads a TOML recipe: the options of a command, as flat keys.

#ifndef COGWAY_RUNTIME_COMMAND_RECIPEFILE_H
#define COGWAY_RUNTIME_COMMAND_RECIPEFILE_H

#include <filesystem>
#include <string>
#include <vector>

namespace cogway::runtime {

struct RecipeSetting {
  /// With hyphens, however the file spells it.
  std::string key;
  /// As they would be typed on a command line. A list gives several.
  std::vector<std::string> values;
  /// "recipe.toml:3".
  std::string place;
};

std::vector<RecipeSetting> readRecipeFile(const std::filesystem::path &path);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_COMMAND_RECIPEFILE_H
