#include "runtime/Tokenizer/WordPattern.h"

#include "runtime/Support/Error.h"
#include "runtime/Tokenizer/Unicode.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

namespace cogway::runtime {

/// PCRE2's `\s` would also take U+180E, which is no longer white space.
static constexpr std::string_view kPattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\p{WSpace}\p{L}\p{N}]+)"
    R"(|\p{WSpace}+(?!\P{WSpace})|\p{WSpace}+)";

static PCRE2_SPTR asUnits(std::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.data());
}

WordPattern::WordPattern() {
  int error = 0;
  PCRE2_SIZE place = 0;
  code = {pcre2_compile(asUnits(kPattern), kPattern.size(),
                        PCRE2_UTF | PCRE2_ANCHORED, &error, &place, nullptr),
          pcre2_code_free};
  if (!code)
    fail("PCRE2 cannot compile GPT-2's pattern: error {}", error);
  // Where the system forbids this, the pattern is interpreted.
  pcre2_jit_compile(code.get(), PCRE2_JIT_COMPLETE);
  match = {pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
}

void WordPattern::forEachWord(
    std::string_view text, const std::function<void(std::string_view)> &visit) {
  // PCRE2 would check all the rest of the text for each word.
  checkUtf8(text);
  while (!text.empty()) {
    int result = pcre2_match(code.get(), asUnits(text), text.size(), 0,
                             PCRE2_NO_UTF_CHECK, match.get(), nullptr);
    if (result < 0)
      fail("PCRE2 cannot split the text into words: error {}", result);
    size_t size = pcre2_get_ovector_pointer(match.get())[1];
    visit(text.substr(0, size));
    text.remove_prefix(size);
  }
}

} // namespace cogway::runtime
