#include "runtime/Tokenizer/Normalizer.h"

#include "runtime/Tokenizer/Unicode.h"

namespace cogway::runtime {

std::string Normalizer::apply(std::string_view text) const {
  std::vector<Character> characters;
  characters.reserve(text.size());
  while (!text.empty()) {
    Character c = takeCharacter(text);
    if (cleansText && isUnprintable(c))
      continue;
    if (cleansText && isSpace(c))
      c = ' ';
    bool standsAlone = splitsIdeographs && isIdeograph(c);
    if (standsAlone)
      characters.push_back(' ');
    if (stripsAccents)
      appendDecomposed(characters, c);
    else
      characters.push_back(c);
    if (standsAlone)
      characters.push_back(' ');
  }

  std::string normal;
  for (Character c : characters) {
    if (stripsAccents && isAccent(c))
      continue;
    if (lowersCase)
      appendLowerCase(normal, c);
    else
      appendCharacter(normal, c);
  }
  return normal;
}

std::vector<std::string_view> splitWords(std::string_view text) {
  std::vector<std::string_view> words;
  bool isInWord = false;
  while (!text.empty()) {
    const auto *start = text.begin();
    Character c = takeCharacter(text);
    if (isSpace(c)) {
      isInWord = false;
      continue;
    }
    bool continues = !isPunctuation(c);
    if (isInWord && continues)
      words.back() = {words.back().begin(), text.begin()};
    else
      words.emplace_back(start, text.begin());
    isInWord = continues;
  }
  return words;
}

} // namespace cogway::runtime
