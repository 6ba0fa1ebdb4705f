#include "runtime/Command/Keywords.h"

#include "runtime/Command/CommandLine.h"
#include "runtime/Command/CompileKeys.h"
#include "runtime/Command/Mistakes.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"

#include <CLI/CLI.hpp>

#include <algorithm>

namespace cogway::runtime {

static std::string getKey(const Keyword &keyword) {
  std::string key = keyword.name;
  std::ranges::replace(key, '_', '-');
  return key;
}

void dropCompileOptions(Keywords &keywords) {
  std::vector<std::string_view> names = split(kCompileOptions, ' ');
  // No recipe may hold this one.
  names.emplace_back("dump-ir");
  std::erase_if(keywords, [&](const Keyword &keyword) {
    return std::ranges::count(names, getKey(keyword)) > 0;
  });
}

void ParsedKeywords::refuse(std::initializer_list<const char *> names,
                            std::string_view reason) const {
  for (const char *name : names)
    options.fromRecipe.refuse(name, has(name), reason);
}

ParsedKeywords parseKeywords(Command which, const Keywords &keywords,
                             const Keywords &defaults,
                             const std::function<void(CLI::App &)> &extend) {
  ParsedKeywords parsed;
  CLI::App app;
  app.set_help_flag();
  CLI::App &command = addCommand(app, which, parsed.options);
  for (CLI::Option *option : command.get_options())
    option->required(false);
  if (extend)
    extend(command);

  for (const Keyword &keyword : keywords) {
    std::string key = getKey(keyword);
    CLI::Option *option = command.get_option_no_throw("--" + key);
    if (!option)
      refuseKeyword(command, key);
    // A path would end there, and so name another file.
    for (const std::string &value : keyword.values)
      if (value.find('\0') != std::string::npos)
        fail("--{} has a null character", key);
    option->add_result(keyword.values);
  }
  std::set<const CLI::Option *> decided = findDecided(command);
  for (const Keyword &keyword : defaults) {
    std::string name = "--" + getKey(keyword);
    CLI::Option *option = command.get_option_no_throw(name);
    if (!option || decided.contains(option) ||
        !(option->get_configurable() || name == "--config"))
      continue;
    option->add_result(keyword.values);
    parsed.options.fromRecipe.options.insert(name);
  }

  try {
    app.parse(std::vector{command.get_name()});
  } catch (const CLI::Error &error) {
    throw Error(error.what());
  }
  for (const CLI::Option *option : command.get_options())
    if (!option->empty())
      parsed.present.insert(option->get_name());
  return parsed;
}

} // namespace cogway::runtime
