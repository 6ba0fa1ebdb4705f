#include "runtime/Model/ClassNames.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Files.h"
#include "runtime/Support/Json.h"
#include "runtime/Weights/Adapters.h"
#include "runtime/Weights/Folder.h"

namespace cogway::runtime {

std::vector<std::string> readClassNames(const std::filesystem::path &folder) {
  std::filesystem::path path = folder / kConfigFile;
  if (!exists(path))
    path = folder / kAdaptedConfigFile;
  if (folder.empty() || !exists(path))
    return {};
  MappedFile file(path);
  return atPlace(path.native(), [&] {
    std::vector<std::string> classes;
    JsonObject config = JsonObject::parse(file.getContents());
    if (!config.has("id2label"))
      return classes;
    JsonObject names = config.getObject("id2label");
    classes.resize(names.getNames().size());
    for (size_t number = 0; number < classes.size(); ++number)
      classes[number] = names.getString(std::to_string(number));
    return classes;
  });
}

std::string setClassNames(std::string_view config,
                          std::span<const std::string> classes) {
  JsonWriter names, numbers;
  for (int64_t number = 0; number < std::ssize(classes); ++number) {
    names.addString(std::to_string(number), classes[number]);
    numbers.addInteger(classes[number], number);
  }
  return replaceMembers(
      config,
      JsonWriter().addObject("id2label", names).addObject("label2id", numbers));
}

} // namespace cogway::runtime
