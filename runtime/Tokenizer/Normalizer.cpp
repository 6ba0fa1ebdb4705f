#include "runtime/Tokenizer/Normalizer.h"

#include "runtime/Tokenizer/CharacterMap.h"
#include "runtime/Tokenizer/Components.h"
#include "runtime/Tokenizer/Pattern.h"
#include "runtime/Tokenizer/Unicode.h"

#include <array>

namespace cogway::runtime {
namespace {

/// `append` must turn an ASCII character into at most one byte.
Normalizer::Step mapCharacters(void (*append)(std::string &, Character)) {
  constexpr int16_t kDropped = -1;
  std::array<int16_t, kAsciiCount> ascii{};
  for (Character c = 0; c < kAsciiCount; ++c) {
    std::string mapped;
    append(mapped, c);
    ascii[c] = mapped.empty() ? kDropped : static_cast<uint8_t>(mapped.front());
  }
  return [=](Segment segment, std::string &result) {
    for (std::string_view rest = segment.text; !rest.empty();) {
      if (!isAscii(rest.front())) {
        append(result, takeCharacter(rest));
        continue;
      }
      if (int16_t byte = ascii[rest.front()]; byte != kDropped)
        result += static_cast<char>(byte);
      rest.remove_prefix(1);
    }
  };
}

template <bool (*IsDropped)(Character)>
Normalizer::Step dropCharacters() {
  return mapCharacters([](std::string &text, Character c) {
    if (!IsDropped(c))
      appendCharacter(text, c);
  });
}

Normalizer::Step toNormalForm(NormalForm form) {
  return [=](Segment segment, std::string &result) {
    appendNormalForm(result, segment.text, form);
  };
}

Normalizer::Step readStrip(const JsonObject &step) {
  return [left = step.getBool("strip_left", true),
          right = step.getBool("strip_right", true)](Segment segment,
                                                     std::string &result) {
    std::string_view text = segment.text;
    if (left && !segment.continues())
      text = stripLeft(text);
    result += right ? stripRight(text) : text;
  };
}

Normalizer::Step readReplace(const JsonObject &step) {
  return [pattern = Pattern::read(step.getObject("pattern")),
          content = step.getString("content")](Segment segment,
                                               std::string &result) {
    pattern.replace(segment.text, content, result);
  };
}

Normalizer::Step readPrepend(const JsonObject &step) {
  return [prefix = step.getString("prepend")](Segment segment,
                                              std::string &result) {
    if (!segment.text.empty() && !segment.continues())
      result += prefix;
    result += segment.text;
  };
}

std::string decodeBase64(std::string_view text) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  uint32_t bits = 0;
  int count = 0;
  for (char digit : text.substr(0, text.find('='))) {
    size_t value = kDigits.find(digit);
    if (value == std::string_view::npos)
      fail("its rules are not in Base64");
    bits = bits << 6 | value;
    count += 6;
    if (count >= 8) {
      count -= 8;
      bytes += static_cast<char>(bits >> count);
    }
  }
  return bytes;
}

/// `tokenizers` does not take the longest match, as SentencePiece does. The
/// first rule that matches the start of a short grapheme replaces all of it,
/// and any other grapheme goes character by character.
void applyRules(const CharacterMap &rules, std::string_view text,
                std::string &result) {
  constexpr size_t kLongestGrapheme = 5;
  while (!text.empty()) {
    bool isPlain = text.size() > 1 && isAscii(text[0]) && isAscii(text[1]) &&
                   text[0] != '\r';
    std::string_view part =
        isPlain ? text.substr(0, 1) : getFirstGrapheme(text);
    text.remove_prefix(part.size());
    if (part.size() <= kLongestGrapheme) {
      if (auto replacement = rules.findShortest(part)) {
        result += *replacement;
        continue;
      }
    }
    if (isPlain) {
      result += part.front();
      continue;
    }
    while (!part.empty()) {
      std::string_view character = getFirstCharacter(part);
      result += rules.findShortest(character).value_or(character);
      part.remove_prefix(character.size());
    }
  }
}

Normalizer::Step readPrecompiled(const JsonObject &step) {
  constexpr const char *kName = "precompiled_charsmap";
  return [rules = CharacterMap(
              step.has(kName) ? decodeBase64(step.getString(kName)) : "")](
             Segment segment, std::string &result) {
    applyRules(rules, segment.text, result);
  };
}

} // namespace

Normalizer::Normalizer(const JsonObject &root, bool keepsOnlyRules) {
  forEachStep(root, "normalizer", "normalizers",
              [&](const std::string &type, const JsonObject &step) {
                return (keepsOnlyRules && type != "Precompiled") ||
                       read(type, step);
              });
}

bool Normalizer::read(const std::string &type, const JsonObject &step) {
  if (type == "BertNormalizer")
    readBert(step);
  else if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD")
    steps.push_back(toNormalForm(
        {.composes = type.ends_with('C'), .isCompatible = type[2] == 'K'}));
  else if (type == "Lowercase")
    steps.push_back(mapCharacters(appendLowerCase));
  else if (type == "StripAccents")
    steps.push_back(dropCharacters<isMark>());
  else if (type == "Strip")
    steps.push_back(readStrip(step));
  else if (type == "Replace")
    steps.push_back(readReplace(step));
  else if (type == "Prepend")
    steps.push_back(readPrepend(step));
  else if (type == "Precompiled")
    steps.push_back(readPrecompiled(step));
  else
    return false;
  return true;
}

void Normalizer::readBert(const JsonObject &step) {
  if (step.getBool("clean_text", true))
    steps.push_back(mapCharacters([](std::string &text, Character c) {
      if (!isUnprintable(c))
        appendCharacter(text, isSpace(c) ? ' ' : c);
    }));
  if (step.getBool("handle_chinese_chars", true))
    steps.push_back(mapCharacters([](std::string &text, Character c) {
      std::string_view margin = isIdeograph(c) ? " " : "";
      appendCharacter(text += margin, c);
      text += margin;
    }));
  bool lowersCase = step.getBool("lowercase", true);
  if (step.getBool("strip_accents", lowersCase)) {
    steps.push_back(toNormalForm({}));
    steps.push_back(dropCharacters<isAccent>());
  }
  if (lowersCase)
    steps.push_back(mapCharacters(appendLowerCase));
}

Segment Normalizer::apply(Segment segment, std::string &storage) const {
  std::string result;
  for (const Step &step : steps) {
    result.clear();
    result.reserve(segment.text.size());
    step(segment, result);
    storage.swap(result);
    segment.text = storage;
  }
  return segment;
}

} // namespace cogway::runtime
