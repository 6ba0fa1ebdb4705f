#include "runtime/Tokenizer/Unicode.h"

#include "runtime/Support/Error.h"
#include "runtime/Tokenizer/UnicodeVersions.h"

#include <utf8proc.h>

#include <map>
#include <vector>

namespace cogway::runtime {
namespace {

/// The blocks that the package takes for ideographs.
constexpr auto kIdeographs =
    std::to_array<CharacterRange>({{0x3400, 0x4dbf},
                                   {0x4e00, 0x9fff},
                                   {0xf900, 0xfaff},
                                   {0x20000, 0x2a6df},
                                   {0x2a700, 0x2b81f},
                                   {0x2b920, 0x2ceaf},
                                   {0x2f800, 0x2fa1f}});

/// BERT counts every ASCII symbol as punctuation, even "$" and "^".
constexpr auto kAsciiPunctuation = std::to_array<CharacterRange>(
    {{'!', '/'}, {':', '@'}, {'[', '`'}, {'{', '~'}});

utf8proc_category_t getCategory(Character c) {
  // These have changed category since.
  if (c == 0x166d || c == 0x111c9)
    return UTF8PROC_CATEGORY_PO;
  if (c == 0x1734)
    return UTF8PROC_CATEGORY_MN;
  return contains(kUncategorized, c) ? UTF8PROC_CATEGORY_CN
                                     : utf8proc_category(c);
}

bool isBetween(Character c, utf8proc_category_t first,
               utf8proc_category_t last) {
  utf8proc_category_t category = utf8proc_category(c);
  return category >= first && category <= last;
}

/// Whether normal forms leave it as it is, and join nothing across it.
bool isInert(Character c) {
  // utf8proc 2.8 takes this vowel for a final consonant, and loses it.
  constexpr Character kJungseongOYae = 0x11a7;
  return c == kJungseongOYae || contains(kNewMarks, c) ||
         contains(kNewDecompositions, c);
}

/// `run` is decomposed. Appends it in order, and clears it.
void flush(std::vector<Character> &run, bool composes, std::string &text) {
  auto getRank = [](Character c) {
    return utf8proc_get_property(c)->combining_class;
  };
  for (auto first = run.begin(); first != run.end();) {
    auto last = std::ranges::find(first, run.end(), 0, getRank);
    if (last - first > 1) {
      // Marks of one rank keep their order.
      std::multimap<int, Character> marks;
      for (Character mark : std::span(first, last))
        marks.emplace(getRank(mark), mark);
      std::ranges::transform(marks, first,
                             [](const auto &mark) { return mark.second; });
    }
    first = std::max(last, first + 1);
  }
  if (composes)
    run.resize(utf8proc_normalize_utf32(
        run.data(), std::ssize(run),
        static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE)));
  for (Character c : run)
    appendCharacter(text, c);
  run.clear();
}

} // namespace

bool isIdeograph(Character c) { return contains(kIdeographs, c); }

bool isAccent(Character c) { return getCategory(c) == UTF8PROC_CATEGORY_MN; }

bool isMark(Character c) {
  // These two were marks in Unicode 9.
  return c == 0x1cf2 || c == 0x1cf3 ||
         (isBetween(c, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME) &&
          !contains(kNewMarks, c));
}

bool isNumber(Character c) {
  return isBetween(c, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO) ||
         contains(kNewNumbers, c) || contains(kNewestNumbers, c);
}

bool isSpace(Character c) {
  utf8proc_category_t category = getCategory(c);
  return (c >= '\t' && c <= '\r') || c == 0x85 ||
         (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

bool isUnprintable(Character c) {
  constexpr Character kReplacement = 0xfffd;
  if (c == '\t' || c == '\n' || c == '\r')
    return false;
  utf8proc_category_t category = getCategory(c);
  return c == kReplacement || category == UTF8PROC_CATEGORY_CC ||
         category == UTF8PROC_CATEGORY_CF || category == UTF8PROC_CATEGORY_CO;
}

bool isPunctuation(Character c) {
  utf8proc_category_t category = getCategory(c);
  return contains(kAsciiPunctuation, c) ||
         (category >= UTF8PROC_CATEGORY_PC && category <= UTF8PROC_CATEGORY_PO);
}

/// The size of the first character, or a negative number if it is not UTF-8.
static utf8proc_ssize_t peek(std::string_view text, Character &c) {
  return utf8proc_iterate(reinterpret_cast<const uint8_t *>(text.data()),
                          std::ssize(text), &c);
}

Character takeCharacter(std::string_view &text) {
  Character c = 0;
  utf8proc_ssize_t length = peek(text, c);
  if (length < 0)
    fail("the text is not UTF-8: it has the byte {:#04x}. Save it as UTF-8",
         static_cast<uint8_t>(text.front()));
  text.remove_prefix(length);
  return c;
}

/// What is left from the first byte that is not UTF-8.
static std::string_view skipUtf8(std::string_view text) {
  for (Character c = 0; !text.empty();) {
    utf8proc_ssize_t length = isAscii(text.front()) ? 1 : peek(text, c);
    if (length < 0)
      break;
    text.remove_prefix(length);
  }
  return text;
}

bool isUtf8(std::string_view text) { return skipUtf8(text).empty(); }

void checkUtf8(std::string_view text) {
  if (std::string_view rest = skipUtf8(text); !rest.empty())
    takeCharacter(rest);
}

std::string_view getFirstCharacter(std::string_view text) {
  return {text.begin(),
          std::find_if(text.begin() + 1, text.end(), startsCharacter)};
}

std::string_view getLastCharacter(std::string_view text) {
  return {std::find_if(text.rbegin(), text.rend() - 1, startsCharacter).base() -
              1,
          text.end()};
}

static bool isBlank(std::string_view character) {
  return isSpace(takeCharacter(character));
}

std::string_view stripLeft(std::string_view text) {
  while (!text.empty() && isBlank(getFirstCharacter(text)))
    text.remove_prefix(getFirstCharacter(text).size());
  return text;
}

std::string_view stripRight(std::string_view text) {
  while (!text.empty() && isBlank(getLastCharacter(text)))
    text.remove_suffix(getLastCharacter(text).size());
  return text;
}

void appendCharacter(std::string &text, Character c) {
  std::array<uint8_t, 4> bytes{};
  text.append(bytes.begin(),
              bytes.begin() + utf8proc_encode_char(c, bytes.data()));
}

std::string_view getFirstGrapheme(std::string_view text) {
  std::string_view rest = text;
  int32_t state = 0;
  for (Character last = takeCharacter(rest); !rest.empty();) {
    std::string_view after = rest;
    Character next = takeCharacter(after);
    if (utf8proc_grapheme_break_stateful(last, next, &state))
      break;
    last = next;
    rest = after;
  }
  return {text.begin(), rest.begin()};
}

void appendNormalForm(std::string &text, std::string_view given,
                      NormalForm form) {
  auto options = static_cast<utf8proc_option_t>(
      UTF8PROC_DECOMPOSE | (form.isCompatible ? UTF8PROC_COMPAT : 0));
  std::vector<Character> run;
  while (!given.empty()) {
    // Of ASCII, only the character before another can change.
    size_t plain = std::ranges::find_if_not(given, isAscii) - given.begin();
    if (plain > 1) {
      flush(run, form.composes, text);
      text += given.substr(0, plain - 1);
      given.remove_prefix(plain - 1);
    }
    Character c = takeCharacter(given);
    if (isInert(c)) {
      flush(run, form.composes, text);
      appendCharacter(text, c);
      continue;
    }
    // No decomposition is longer.
    std::array<Character, 18> parts{};
    run.insert(run.end(), parts.begin(),
               parts.begin() + utf8proc_decompose_char(c, parts.data(),
                                                       parts.size(), options,
                                                       nullptr));
  }
  flush(run, form.composes, text);
}

void appendLowerCase(std::string &text, Character c) {
  // The only letter whose lower case is two characters.
  constexpr Character kDottedCapitalI = 0x130;
  constexpr Character kDotAbove = 0x307;
  for (auto [range, lower] : kNewCapitals)
    if (c >= range.first && c <= range.last)
      return appendCharacter(text, lower + c - range.first);
  appendCharacter(text, utf8proc_tolower(c));
  if (c == kDottedCapitalI)
    appendCharacter(text, kDotAbove);
}

} // namespace cogway::runtime
