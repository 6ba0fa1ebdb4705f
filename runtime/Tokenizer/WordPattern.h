// GPT-2's division of a text into words.

#ifndef COGWAY_RUNTIME_TOKENIZER_WORDPATTERN_H
#define COGWAY_RUNTIME_TOKENIZER_WORDPATTERN_H

#include <functional>
#include <memory>
#include <string_view>

struct pcre2_real_code_8;
struct pcre2_real_match_data_8;

namespace cogway::runtime {

/// Only one thread may use it at a time.
class WordPattern {
public:
  WordPattern();

  /// The words make up the whole text. Fails unless that is UTF-8.
  void forEachWord(std::string_view text,
                   const std::function<void(std::string_view)> &visit);

private:
  std::shared_ptr<pcre2_real_code_8> code;
  std::shared_ptr<pcre2_real_match_data_8> match;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_WORDPATTERN_H
