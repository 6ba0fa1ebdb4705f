#include "runtime/Command/RecipeFile.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Files.h"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>

namespace cogway::runtime {

static std::string formatValue(const toml::node &node) {
  if (const auto *text = node.as_string())
    return text->get();
  if (const auto *integer = node.as_integer())
    return fmt::to_string(integer->get());
  if (const auto *number = node.as_floating_point())
    return fmt::to_string(number->get());
  if (const auto *flag = node.as_boolean())
    return fmt::to_string(flag->get());
  fail("a value must be a string, a number, a boolean or a list of them; a "
       "recipe has no tables");
}

static std::vector<std::string> formatValues(const toml::node &node) {
  const toml::array *list = node.as_array();
  if (!list)
    return {formatValue(node)};
  if (list->empty())
    fail("the list is empty");
  std::vector<std::string> values;
  for (const toml::node &item : *list)
    values.push_back(formatValue(item));
  return values;
}

std::vector<RecipeSetting> readRecipeFile(const std::filesystem::path &path) {
  toml::table table;
  try {
    table = toml::parse(MappedFile(path).getContents());
  } catch (const toml::parse_error &error) {
    fail("{}:{}: {}", path.native(), error.source().begin.line,
         error.description());
  }

  std::vector<RecipeSetting> settings;
  for (const auto &[spelling, node] : table) {
    std::string place =
        fmt::format("{}:{}", path.native(), spelling.source().begin.line);
    std::string key(spelling.str());
    std::ranges::replace(key, '_', '-');
    if (std::ranges::count(settings, key, &RecipeSetting::key) != 0)
      fail("{}: '{}' is set twice", place, key);
    settings.push_back(
        {key, atPlace(place, [&] { return formatValues(node); }), place});
  }
  return settings;
}

} // namespace cogway::runtime
