// The name of a model on the Hugging Face Hub.

#ifndef COGWAY_LIB_HUB_NAME_H
#define COGWAY_LIB_HUB_NAME_H

#include <optional>
#include <string>
#include <string_view>

namespace cogway::hub {

/// Its parts are safe in a path, a URL and a shell command.
struct Name {
  /// From `gpt2`, `owner/model` or either with `@REVISION`. None if `text` has
  /// another form, or looks like the name of a file.
  static std::optional<Name> parse(std::string_view text);

  /// As the user would write it.
  std::string format() const;

  std::string repository;
  /// A branch, a tag or a commit.
  std::string revision = "main";
};

/// Whether `text` is so many lower-case hexadecimal digits.
bool isHex(std::string_view text, size_t digits);
inline bool isCommit(std::string_view text) { return isHex(text, 40); }

/// Whether it is of letters, digits and "._-", and does not start with a dot.
bool isPlainWord(std::string_view text);

} // namespace cogway::hub

#endif // COGWAY_LIB_HUB_NAME_H
