#include "runtime/Tokenizer/ByteLevel.h"

#include "runtime/Tokenizer/Unicode.h"

#include <algorithm>
#include <array>

namespace cogway::runtime {

/// A byte is itself if it is visible in Latin-1, and otherwise the next
/// character from U+0100 on.
static constexpr auto kSpellings = [] {
  std::array<Character, UINT8_MAX + 1> spellings{};
  Character spare = UINT8_MAX + 1;
  for (Character byte = 0; byte <= UINT8_MAX; ++byte) {
    bool isVisible =
        (byte > ' ' && byte <= '~') || (byte > 0xa0 && byte != 0xad);
    spellings[byte] = isVisible ? byte : spare++;
  }
  return spellings;
}();

void appendSpelling(std::string &spelling, std::string_view bytes) {
  for (uint8_t byte : bytes) {
    if (kSpellings[byte] < kAsciiCount)
      spelling += static_cast<char>(byte);
    else
      appendCharacter(spelling, kSpellings[byte]);
  }
}

void appendBytes(std::string &bytes, std::string_view token) {
  size_t before = bytes.size();
  for (std::string_view rest = token; !rest.empty();) {
    const auto *spelling = std::ranges::find(kSpellings, takeCharacter(rest));
    if (spelling == kSpellings.end()) {
      bytes.erase(before).append(token);
      return;
    }
    bytes += static_cast<char>(spelling - kSpellings.begin());
  }
}

} // namespace cogway::runtime
