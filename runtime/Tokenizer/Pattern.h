// The regular expressions of `tokenizer.json`.

#ifndef COGWAY_RUNTIME_TOKENIZER_PATTERN_H
#define COGWAY_RUNTIME_TOKENIZER_PATTERN_H

#include <functional>
#include <memory>
#include <string_view>

struct pcre2_real_code_8;

namespace cogway::runtime {

class JsonObject;

/// Threads may share one.
class Pattern {
public:
  /// Takes Oniguruma's syntax. Fails on what PCRE2 would read otherwise.
  explicit Pattern(std::string_view regex);
  /// From `{"Regex": ...}` or `{"String": ...}`.
  static Pattern read(const JsonObject &pattern);

  /// `text` is UTF-8. The matches point into it, and may be empty.
  void forEachMatch(std::string_view text,
                    const std::function<void(std::string_view)> &visit) const;
  /// Appends `text`, with `replacement` in place of each match.
  void replace(std::string_view text, std::string_view replacement,
               std::string &result) const;

private:
  std::shared_ptr<pcre2_real_code_8> code;
};

/// Whether `character` is a letter, a mark, a digit or a joiner of those.
bool isWordCharacter(std::string_view character);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_PATTERN_H
