#include "runtime/Tokenizer/CharacterMap.h"

#include "runtime/Support/Error.h"
#include "runtime/Tokenizer/Unicode.h"

#include <cstring>

namespace cogway::runtime {

static constexpr uint32_t kIsValue = 1U << 31;

static uint32_t getLabel(uint32_t unit) { return unit & (kIsValue | 0xff); }
static bool hasValue(uint32_t unit) { return (unit & 0x100) != 0; }
static uint32_t getOffset(uint32_t unit) {
  return unit >> 10 << ((unit & 0x200) != 0 ? 8 : 0);
}

[[noreturn]] static void failAsDamaged() {
  fail("the rules of the SentencePiece normalizer are damaged");
}

CharacterMap::CharacterMap(std::string_view bytes) {
  if (bytes.empty())
    return;
  uint32_t trieBytes = 0;
  if (bytes.size() < sizeof(trieBytes))
    failAsDamaged();
  std::memcpy(&trieBytes, bytes.data(), sizeof(trieBytes));
  bytes.remove_prefix(sizeof(trieBytes));
  if (trieBytes < sizeof(uint32_t) || trieBytes > bytes.size())
    failAsDamaged();
  units.resize(trieBytes / sizeof(uint32_t));
  std::memcpy(units.data(), bytes.data(), units.size() * sizeof(uint32_t));
  replacements = bytes.substr(trieBytes);
  atPlace("the rules of the SentencePiece normalizer",
          [&] { checkUtf8(replacements); });
}

uint32_t CharacterMap::getUnit(uint32_t index) const {
  if (index >= units.size())
    failAsDamaged();
  return units[index];
}

std::optional<std::string_view> CharacterMap::take(std::string_view &text,
                                                   bool isGreedy) const {
  if (units.empty())
    return std::nullopt;
  size_t matched = 0;
  uint32_t value = 0;
  uint32_t node = getOffset(units.front());
  for (size_t size = 1; size <= text.size() && (isGreedy || matched == 0);
       ++size) {
    auto byte = static_cast<uint8_t>(text[size - 1]);
    uint32_t unit = getUnit(node ^ byte);
    if (byte == 0 || getLabel(unit) != byte)
      break;
    node ^= byte ^ getOffset(unit);
    if (hasValue(unit)) {
      matched = size;
      value = getUnit(node) & ~kIsValue;
    }
  }
  if (matched == 0)
    return std::nullopt;
  if (value > replacements.size() || !startsCharacter(replacements[value]))
    failAsDamaged();
  text.remove_prefix(matched);
  return replacements.c_str() + value;
}

} // namespace cogway::runtime
