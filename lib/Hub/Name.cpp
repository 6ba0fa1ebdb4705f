#include "lib/Hub/Name.h"

#include "runtime/Support/Text.h"

#include <algorithm>
#include <cctype>

namespace cogway::hub {

bool isHex(std::string_view text, size_t digits) {
  return text.size() == digits &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool isPlainWord(std::string_view text) {
  constexpr size_t kLongest = 128;
  return !text.empty() && text.size() <= kLongest && text.front() != '.' &&
         std::ranges::all_of(text, [](unsigned char c) {
           return std::isalnum(c) || c == '.' || c == '_' || c == '-';
         });
}

/// In the cache, "--" stands for the slash.
static bool isRepositoryPart(std::string_view text) {
  return isPlainWord(text) && text.front() != '-' && text.back() != '-' &&
         text.find("--") == std::string_view::npos;
}

std::optional<Name> Name::parse(std::string_view text) {
  size_t at = text.find('@');
  Name name{std::string(text.substr(0, at))};
  if (at != std::string_view::npos)
    name.revision = text.substr(at + 1);
  for (const char *extension : {".json", ".mlir", ".safetensors", ".toml"})
    if (name.repository.ends_with(extension))
      return std::nullopt;
  std::vector<std::string_view> parts = runtime::split(name.repository, '/');
  if (parts.size() > 2 || !std::ranges::all_of(parts, isRepositoryPart) ||
      !std::ranges::all_of(runtime::split(name.revision, '/'), isPlainWord))
    return std::nullopt;
  return name;
}

std::string Name::format() const {
  return revision == Name().revision ? repository : repository + '@' + revision;
}

} // namespace cogway::hub
