#include "runtime/Tokenizer/Pattern.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Json.h"
#include "runtime/Tokenizer/UnicodeVersions.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <cctype>

namespace cogway::runtime {
namespace {

PCRE2_SPTR asUnits(std::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.data());
}

[[noreturn]] void refuse(std::string_view regex, std::string_view construct) {
  fail("the pattern '{}' has {}, which is not supported", regex, construct);
}

/// PCRE2's `\s` would also take U+180E, and its `\w` would not take marks.
std::string translateEscape(std::string_view regex, char letter,
                            bool isInClass) {
  constexpr std::string_view kWord = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc})";
  // Oniguruma adds the superscripts and fractions of Latin-1, but not in a
  // class.
  constexpr std::string_view kLatinNumbers = R"(\xb2\xb3\xb9\xbc-\xbe)";
  if (letter == 's' || letter == 'S')
    return letter == 's' ? R"(\p{WSpace})" : R"(\P{WSpace})";
  if (letter == 'w' && isInClass)
    return std::string(kWord);
  if ((letter == 'w' || letter == 'W') && !isInClass)
    return fmt::format("[{}{}{}]", letter == 'w' ? "" : "^", kWord,
                       kLatinNumbers);
  std::string escape{'\\', letter};
  // `\C` could end a match inside a character, and `\K` start one too late.
  if (std::string_view("WhHvCK").find(letter) != std::string_view::npos)
    refuse(regex, escape);
  return escape;
}

std::string translate(std::string_view regex) {
  std::string result;
  bool isInClass = false;
  for (size_t place = 0; place < regex.size(); ++place) {
    std::string_view rest = regex.substr(place);
    if (rest.front() == '\\' && rest.size() > 1) {
      result += translateEscape(regex, regex[++place], isInClass);
      continue;
    }
    if (isInClass && (rest.front() == '[' || rest.starts_with("&&")))
      refuse(regex, "a class inside another");
    if (!isInClass && rest.starts_with("(?m"))
      refuse(regex, "the flag m");
    if (rest.front() == '[' || rest.front() == ']')
      isInClass = rest.front() == '[';
    result += rest.front();
  }
  return result;
}

/// If `text` has letters or numbers that are too new for PCRE2, a copy with
/// old ones of the same length in their place. Otherwise empty.
std::string disguiseNewCharacters(std::string_view text) {
  std::string copy;
  for (size_t place = 0; place < text.size(); ++place) {
    // All of them are of three or four bytes.
    if (static_cast<uint8_t>(text[place]) < 0xe1)
      continue;
    std::string_view rest = text.substr(place);
    Character c = takeCharacter(rest);
    std::string_view old;
    if (contains(kNewLetters, c))
      old = c <= UINT16_MAX ? "\u4e00" : "\U00020000";
    else if (contains(kNewNumbers, c))
      old = "\U0001d7ce";
    else
      continue;
    if (copy.empty())
      copy = text;
    copy.replace(place, old.size(), old);
  }
  return copy;
}

pcre2_match_data *getMatchOfThisThread() {
  thread_local std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data *)>
      match(pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  return match.get();
}

std::string describe(int error) {
  std::array<char, 128> text{};
  pcre2_get_error_message(error, reinterpret_cast<PCRE2_UCHAR *>(text.data()),
                          text.size());
  return text.data();
}

} // namespace

Pattern::Pattern(std::string_view regex) {
  std::string translated = translate(regex);
  int error = 0;
  PCRE2_SIZE place = 0;
  code = {pcre2_compile(asUnits(translated), translated.size(),
                        PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE, &error, &place,
                        nullptr),
          pcre2_code_free};
  if (!code)
    fail("the pattern '{}' is not supported: {}", regex, describe(error));
  // Where the system forbids this, the pattern is interpreted.
  pcre2_jit_compile(code.get(), PCRE2_JIT_COMPLETE);
}

Pattern Pattern::read(const JsonObject &pattern) {
  if (pattern.has("Regex"))
    return Pattern(pattern.getString("Regex"));
  std::string escaped;
  for (char byte : pattern.getString("String")) {
    if (std::ispunct(static_cast<uint8_t>(byte)))
      escaped += '\\';
    escaped += byte;
  }
  return Pattern(escaped);
}

void Pattern::forEachMatch(
    std::string_view text,
    const std::function<void(std::string_view)> &visit) const {
  std::string disguised = disguiseNewCharacters(text);
  PCRE2_SPTR subject = asUnits(disguised.empty() ? text : disguised);
  pcre2_match_data *match = getMatchOfThisThread();
  // As in Oniguruma, an empty match cannot touch the match before it.
  uint32_t options = PCRE2_NO_UTF_CHECK;
  for (size_t end = 0; end < text.size(); options |= PCRE2_NOTEMPTY_ATSTART) {
    int result = pcre2_match(code.get(), subject, text.size(), end, options,
                             match, nullptr);
    if (result == PCRE2_ERROR_NOMATCH)
      return;
    if (result < 0)
      fail("cannot split the text into words: {}", describe(result));
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(match);
    end = bounds[1];
    visit(text.substr(bounds[0], end - bounds[0]));
  }
}

void Pattern::replace(std::string_view text, std::string_view replacement,
                      std::string &result) const {
  const auto *done = text.begin();
  forEachMatch(text, [&](std::string_view match) {
    result.append(done, match.begin()).append(replacement);
    done = match.end();
  });
  result.append(done, text.end());
}

bool isWordCharacter(std::string_view character) {
  static const Pattern kWord(R"([\w\p{Join_Control}])");
  bool matches = false;
  kWord.forEachMatch(character, [&](std::string_view) { matches = true; });
  return matches;
}

} // namespace cogway::runtime
