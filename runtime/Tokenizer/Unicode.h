// Properties of characters, as the `tokenizers` package has them. Its
// categories are older than utf8proc's, and a model expects the ids that it
// gives.

#ifndef COGWAY_RUNTIME_TOKENIZER_UNICODE_H
#define COGWAY_RUNTIME_TOKENIZER_UNICODE_H

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cogway::runtime {

using Character = int32_t;

bool isSpace(Character c);
/// Control, format and private characters, but for tabs and line ends.
bool isUnprintable(Character c);
bool isPunctuation(Character c);
bool isIdeograph(Character c);
/// A mark that takes no space.
bool isAccent(Character c);

/// Whether a byte of UTF-8 is the first of its character.
inline bool startsCharacter(char byte) { return (byte & 0xc0) != 0x80; }
/// These two look at one end of `text`, which is UTF-8 and not empty.
std::string_view getFirstCharacter(std::string_view text);
std::string_view getLastCharacter(std::string_view text);
bool isSpace(std::string_view character);

/// Removes the first character from `text`. Fails unless it is UTF-8.
Character takeCharacter(std::string_view &text);
void checkUtf8(std::string_view text);
void appendCharacter(std::string &text, Character c);
void appendLowerCase(std::string &text, Character c);
/// Appends `c` to text that is in Normalization Form D, and keeps it so.
void appendDecomposed(std::vector<Character> &text, Character c);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_UNICODE_H
