// The names of a model's classes, in its `config.json`.

#ifndef COGWAY_RUNTIME_MODEL_CLASSNAMES_H
#define COGWAY_RUNTIME_MODEL_CLASSNAMES_H

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cogway::runtime {

/// Those of the model in `folder`, in order. None if it names none.
std::vector<std::string> readClassNames(const std::filesystem::path &folder);

/// The text of a config, with these classes in place of its own.
std::string setClassNames(std::string_view config,
                          std::span<const std::string> classes);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_MODEL_CLASSNAMES_H
