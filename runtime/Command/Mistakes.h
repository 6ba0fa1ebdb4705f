// Explains a command, option or recipe key that does not exist.

#ifndef COGWAY_RUNTIME_COMMAND_MISTAKES_H
#define COGWAY_RUNTIME_COMMAND_MISTAKES_H

#include "runtime/Command/RunOptions.h"

namespace cogway::runtime {

/// A message about the first word that parsing `app` has left over, if any. It
/// is the likely cause of other faults, such as a missing option.
std::optional<std::string> explainMistake(const CLI::App &app);

/// Fails unless `key`, with hyphens, is an option of any command or of the
/// compiler.
void checkRecipeKey(const std::string &key);

/// Fails for a keyword, with hyphens, that `command` has no option for.
[[noreturn]] void refuseKeyword(const CLI::App &command,
                                const std::string &key);

/// A message with its options spelt as keywords: `batch_size`, in backquotes.
std::string spellAsKeywords(std::string_view message);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_COMMAND_MISTAKES_H
