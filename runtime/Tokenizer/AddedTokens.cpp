#include "runtime/Tokenizer/AddedTokens.h"

#include "runtime/Tokenizer/Unicode.h"

#include <algorithm>

namespace cogway::runtime {

AddedTokens::AddedTokens(const std::vector<AddedToken> &all,
                         bool isNormalized) {
  for (const AddedToken &token : all) {
    if (token.isNormalized != isNormalized || token.text.empty())
      continue;
    tokens.push_back(token);
    firstBytes.set(static_cast<uint8_t>(token.text.front()));
  }
  std::ranges::sort(tokens, std::greater(),
                    [](const AddedToken &token) { return token.text.size(); });
}

const AddedToken *AddedTokens::match(std::string_view text) const {
  if (text.empty() || !firstBytes[static_cast<uint8_t>(text.front())])
    return nullptr;
  auto token = std::ranges::find_if(tokens, [&](const AddedToken &candidate) {
    return text.starts_with(candidate.text);
  });
  return token == tokens.end() ? nullptr : &*token;
}

void AddedTokens::split(
    std::string_view text, std::vector<int32_t> &ids,
    const std::function<void(std::string_view)> &appendPlain) const {
  for (size_t place = 0; !tokens.empty() && place < text.size();) {
    const AddedToken *token = match(text.substr(place));
    if (!token) {
      ++place;
      continue;
    }
    std::string_view before = text.substr(0, place);
    while (token->stripsLeft && !before.empty() &&
           isSpace(getLastCharacter(before)))
      before.remove_suffix(getLastCharacter(before).size());
    if (!before.empty())
      appendPlain(before);
    ids.push_back(token->id);

    text.remove_prefix(place + token->text.size());
    while (token->stripsRight && !text.empty() &&
           isSpace(getFirstCharacter(text)))
      text.remove_prefix(getFirstCharacter(text).size());
    place = 0;
  }
  if (!text.empty())
    appendPlain(text);
}

bool AddedTokens::reaches(std::string_view text, size_t place) const {
  size_t longest = tokens.empty() ? 0 : tokens.front().text.size();
  for (size_t back = 1; back <= std::min(longest, place); ++back)
    if (const AddedToken *token = match(text.substr(place - back));
        token && token->text.size() >= back)
      return true;
  return false;
}

} // namespace cogway::runtime
