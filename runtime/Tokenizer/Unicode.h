// Properties of characters, as the `tokenizers` package has them.

#ifndef COGWAY_RUNTIME_TOKENIZER_UNICODE_H
#define COGWAY_RUNTIME_TOKENIZER_UNICODE_H

#include <cstdint>
#include <string>
#include <string_view>

namespace cogway::runtime {

using Character = int32_t;

bool isSpace(Character c);
/// Control, format and private characters, but for tabs and line ends.
bool isUnprintable(Character c);
bool isPunctuation(Character c);
bool isIdeograph(Character c);
/// A mark that takes no space.
bool isAccent(Character c);
bool isMark(Character c);
bool isNumber(Character c);

inline constexpr int kAsciiCount = 0x80;
inline bool isAscii(char byte) {
  return static_cast<uint8_t>(byte) < kAsciiCount;
}
/// Whether a byte of UTF-8 is the first of its character.
inline bool startsCharacter(char byte) { return (byte & 0xc0) != 0x80; }
/// These three look at one end of `text`, which is UTF-8 and not empty.
std::string_view getFirstCharacter(std::string_view text);
std::string_view getLastCharacter(std::string_view text);
/// What a reader takes for one character, such as a letter with its accents.
std::string_view getFirstGrapheme(std::string_view text);

/// Without the white space at that end.
std::string_view stripLeft(std::string_view text);
std::string_view stripRight(std::string_view text);

/// Removes the first character from `text`. Fails unless it is UTF-8.
Character takeCharacter(std::string_view &text);
bool isUtf8(std::string_view text);
void checkUtf8(std::string_view text);
void appendCharacter(std::string &text, Character c);
void appendLowerCase(std::string &text, Character c);

/// NFD, NFC, NFKD or NFKC.
struct NormalForm {
  bool composes = false;
  bool isCompatible = false;
};
void appendNormalForm(std::string &text, std::string_view given,
                      NormalForm form);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_UNICODE_H
