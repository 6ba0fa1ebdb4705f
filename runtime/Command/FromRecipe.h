// Which options a recipe gave.

#ifndef COGWAY_RUNTIME_COMMAND_FROMRECIPE_H
#define COGWAY_RUNTIME_COMMAND_FROMRECIPE_H

#include "runtime/Support/Error.h"

#include <set>
#include <string>

namespace cogway::runtime {

/// Such as `--lr`. These are ignored where they do not apply, so that the
/// command line can choose another optimizer, clipping, schedule or precision
/// than the recipe's.
struct FromRecipe {
  /// For an option that does not apply: fails if the command line gave it, with
  /// the option's name and then `reason`.
  void refuse(const std::string &option, bool isGiven,
              std::string_view reason) const {
    if (isGiven && !options.contains(option))
      fail("{} {}", option, reason);
  }

  std::set<std::string> options;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_COMMAND_FROMRECIPE_H
