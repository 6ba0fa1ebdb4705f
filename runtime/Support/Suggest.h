// What a user who mistyped a name probably meant.

#ifndef COGWAY_RUNTIME_SUPPORT_SUGGEST_H
#define COGWAY_RUNTIME_SUPPORT_SUGGEST_H

#include <span>
#include <string>
#include <string_view>

namespace cogway::runtime {

/// The one of `names` that `given` most resembles, or nothing if none is close.
/// Letter case, and underscores for hyphens, make no difference.
std::string findClosest(std::string_view given,
                        std::span<const std::string> names);

/// For the end of a message: ". Did you mean NAME?", or nothing if `name` is
/// empty.
std::string suggest(std::string_view name);

/// The message for an option's value that is not one of `choices`.
std::string describeBadChoice(std::string_view option, std::string_view given,
                              std::span<const std::string> choices);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_SUPPORT_SUGGEST_H
