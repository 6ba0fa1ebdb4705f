#include "runtime/Tokenizer/Unicode.h"

#include "runtime/Support/Error.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <span>

namespace cogway::runtime {
namespace {

struct Range {
  Character first;
  Character last;
};

/// The blocks that the package takes for ideographs.
constexpr auto kIdeographs = std::to_array<Range>({{0x3400, 0x4dbf},
                                                   {0x4e00, 0x9fff},
                                                   {0xf900, 0xfaff},
                                                   {0x20000, 0x2a6df},
                                                   {0x2a700, 0x2b81f},
                                                   {0x2b920, 0x2ceaf},
                                                   {0x2f800, 0x2fa1f}});

/// BERT counts every ASCII symbol as punctuation, even "$" and "^".
constexpr auto kAsciiPunctuation =
    std::to_array<Range>({{'!', '/'}, {':', '@'}, {'[', '`'}, {'{', '~'}});

/// Marks, punctuation and format characters of Unicode 15 that the package does
/// not know as such.
constexpr auto kUncategorized = std::to_array<Range>(
    {{0x61d, 0x61d},     {0x7fd, 0x7fd},     {0x890, 0x891},
     {0x898, 0x89f},     {0x8ca, 0x8e2},     {0x9fd, 0x9fe},
     {0xa76, 0xa76},     {0xafa, 0xaff},     {0xb55, 0xb55},
     {0xc04, 0xc04},     {0xc3c, 0xc3c},     {0xc77, 0xc77},
     {0xc84, 0xc84},     {0xd00, 0xd00},     {0xd3b, 0xd3c},
     {0xd81, 0xd81},     {0xeba, 0xeba},     {0xece, 0xece},
     {0x180f, 0x180f},   {0x1885, 0x1886},   {0x1abf, 0x1ace},
     {0x1b7d, 0x1b7e},   {0x1df6, 0x1dfb},   {0x2e43, 0x2e4f},
     {0x2e52, 0x2e5d},   {0xa82c, 0xa82c},   {0xa8c5, 0xa8c5},
     {0xa8ff, 0xa8ff},   {0xa9bd, 0xa9bd},   {0x10d24, 0x10d27},
     {0x10eab, 0x10ead}, {0x10efd, 0x10eff}, {0x10f46, 0x10f50},
     {0x10f55, 0x10f59}, {0x10f82, 0x10f89}, {0x11070, 0x11070},
     {0x11073, 0x11074}, {0x110c2, 0x110c2}, {0x110cd, 0x110cd},
     {0x111cf, 0x111cf}, {0x1123e, 0x1123e}, {0x11241, 0x11241},
     {0x1133b, 0x1133b}, {0x11438, 0x1143f}, {0x11442, 0x11444},
     {0x11446, 0x11446}, {0x1144b, 0x1144f}, {0x1145a, 0x1145b},
     {0x1145d, 0x1145e}, {0x11660, 0x1166c}, {0x116b9, 0x116b9},
     {0x1182f, 0x11837}, {0x11839, 0x1183b}, {0x1193b, 0x1193c},
     {0x1193e, 0x1193e}, {0x11943, 0x11946}, {0x119d4, 0x119d7},
     {0x119da, 0x119db}, {0x119e0, 0x119e0}, {0x119e2, 0x119e2},
     {0x11a01, 0x11a0a}, {0x11a33, 0x11a38}, {0x11a3b, 0x11a47},
     {0x11a51, 0x11a56}, {0x11a59, 0x11a5b}, {0x11a8a, 0x11a96},
     {0x11a98, 0x11a9c}, {0x11a9e, 0x11aa2}, {0x11b00, 0x11b09},
     {0x11c30, 0x11c36}, {0x11c38, 0x11c3d}, {0x11c3f, 0x11c3f},
     {0x11c41, 0x11c45}, {0x11c70, 0x11c71}, {0x11c92, 0x11ca7},
     {0x11caa, 0x11cb0}, {0x11cb2, 0x11cb3}, {0x11cb5, 0x11cb6},
     {0x11d31, 0x11d36}, {0x11d3a, 0x11d3a}, {0x11d3c, 0x11d3d},
     {0x11d3f, 0x11d45}, {0x11d47, 0x11d47}, {0x11d90, 0x11d91},
     {0x11d95, 0x11d95}, {0x11d97, 0x11d97}, {0x11ef3, 0x11ef4},
     {0x11ef7, 0x11ef8}, {0x11f00, 0x11f01}, {0x11f36, 0x11f3a},
     {0x11f40, 0x11f40}, {0x11f42, 0x11f4f}, {0x11fff, 0x11fff},
     {0x12ff1, 0x12ff2}, {0x13430, 0x13440}, {0x13447, 0x13455},
     {0x16e97, 0x16e9a}, {0x16f4f, 0x16f4f}, {0x16fe2, 0x16fe2},
     {0x16fe4, 0x16fe4}, {0x1cf00, 0x1cf2d}, {0x1cf30, 0x1cf46},
     {0x1e000, 0x1e006}, {0x1e008, 0x1e018}, {0x1e01b, 0x1e021},
     {0x1e023, 0x1e024}, {0x1e026, 0x1e02a}, {0x1e08f, 0x1e08f},
     {0x1e130, 0x1e136}, {0x1e2ae, 0x1e2ae}, {0x1e2ec, 0x1e2ef},
     {0x1e4ec, 0x1e4ef}, {0x1e944, 0x1e94a}, {0x1e95e, 0x1e95f}});

/// `ranges` are sorted.
bool contains(std::span<const Range> ranges, Character c) {
  auto range = std::ranges::lower_bound(ranges, c, {}, &Range::last);
  return range != ranges.end() && range->first <= c;
}

utf8proc_category_t getCategory(Character c) {
  // These have changed category since.
  if (c == 0x166d || c == 0x111c9)
    return UTF8PROC_CATEGORY_PO;
  if (c == 0x1734)
    return UTF8PROC_CATEGORY_MN;
  bool isKnown =
      c < kUncategorized.front().first || !contains(kUncategorized, c);
  return isKnown ? utf8proc_category(c) : UTF8PROC_CATEGORY_CN;
}

} // namespace

bool isIdeograph(Character c) { return contains(kIdeographs, c); }

bool isAccent(Character c) { return getCategory(c) == UTF8PROC_CATEGORY_MN; }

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

Character takeCharacter(std::string_view &text) {
  Character c = 0;
  utf8proc_ssize_t length = utf8proc_iterate(
      reinterpret_cast<const uint8_t *>(text.data()), std::ssize(text), &c);
  if (length < 0)
    fail("the text is not UTF-8: it has the byte {:#04x}. Save it as UTF-8",
         static_cast<uint8_t>(text.front()));
  text.remove_prefix(length);
  return c;
}

void checkUtf8(std::string_view text) {
  while (!text.empty()) {
    if (static_cast<uint8_t>(text.front()) < 0x80)
      text.remove_prefix(1);
    else
      takeCharacter(text);
  }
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

bool isSpace(std::string_view character) {
  return isSpace(takeCharacter(character));
}

void appendCharacter(std::string &text, Character c) {
  std::array<uint8_t, 4> bytes{};
  text.append(bytes.begin(),
              bytes.begin() + utf8proc_encode_char(c, bytes.data()));
}

void appendDecomposed(std::vector<Character> &text, Character c) {
  auto getRank = [](Character mark) {
    return utf8proc_get_property(mark)->combining_class;
  };
  // No canonical decomposition is longer.
  std::array<Character, 4> parts{};
  utf8proc_ssize_t count = utf8proc_decompose_char(
      c, parts.data(), parts.size(), UTF8PROC_DECOMPOSE, nullptr);
  for (Character part : std::span(parts).first(count)) {
    auto place = text.end();
    while (getRank(part) != 0 && place != text.begin() &&
           getRank(place[-1]) > getRank(part))
      --place;
    text.insert(place, part);
  }
}

void appendLowerCase(std::string &text, Character c) {
  // The only letter whose lower case is two characters.
  constexpr Character kDottedCapitalI = 0x130;
  constexpr Character kDotAbove = 0x307;
  // Capitals of old letters, which are newer than Unicode 15.
  if (c == 0xa7cb || c == 0xa7dc)
    c = c == 0xa7cb ? 0x264 : 0x19b;
  appendCharacter(text, utf8proc_tolower(c));
  if (c == kDottedCapitalI)
    appendCharacter(text, kDotAbove);
}

} // namespace cogway::runtime
