// Options as a program gives them: by name, with no command line to split.

#ifndef COGWAY_RUNTIME_COMMAND_KEYWORDS_H
#define COGWAY_RUNTIME_COMMAND_KEYWORDS_H

#include "runtime/Command/RunOptions.h"

#include <functional>
#include <set>

namespace cogway::runtime {

struct Keyword {
  /// With hyphens or underscores.
  std::string name;
  /// As they would be typed. A flag takes `true` or `false`.
  std::vector<std::string> values;
};
using Keywords = std::vector<Keyword>;

/// Leaves only the run options.
void dropCompileOptions(Keywords &keywords);

struct ParsedKeywords {
  /// Whether there is a value for an option such as `--lr`, from anywhere.
  bool has(const std::string &option) const { return present.contains(option); }
  /// Fails with the option's name and `reason` if a keyword gave it, rather
  /// than a default or a recipe.
  void refuse(std::initializer_list<const char *> names,
              std::string_view reason) const;

  RunOptions options;
  std::set<std::string> present;
};

/// Parses and checks them as the command line's, except that none is required.
/// `defaults` are like a recipe, but win over one: each counts only where it
/// applies. `extend`, if not null, adds options to the command's own.
ParsedKeywords
parseKeywords(Command command, const Keywords &keywords,
              const Keywords &defaults = {},
              const std::function<void(CLI::App &)> &extend = {});

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_COMMAND_KEYWORDS_H
