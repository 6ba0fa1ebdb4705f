#include "runtime/Tokenizer/AddedTokens.h"

#include "runtime/Tokenizer/Pattern.h"
#include "runtime/Tokenizer/Unicode.h"

namespace cogway::runtime {

void AddedTokens::add(const AddedToken &token) {
  if (token.text.empty())
    return;
  indices.add(token.text, std::ssize(tokens));
  tokens.push_back(token);
  firstBytes.set(static_cast<uint8_t>(token.text.front()));
}

const AddedToken *AddedTokens::match(std::string_view text) const {
  const AddedToken *longest = nullptr;
  if (!text.empty() && firstBytes[static_cast<uint8_t>(text.front())])
    indices.forEachPrefix(
        text, [&](int32_t index, size_t) { longest = &tokens[index]; });
  return longest;
}

static bool touchesWord(std::string_view before, std::string_view after) {
  return (!before.empty() && isWordCharacter(getLastCharacter(before))) ||
         (!after.empty() && isWordCharacter(getFirstCharacter(after)));
}

void AddedTokens::split(Segment segment, std::vector<int32_t> &ids,
                        const std::function<void(Segment)> &appendPlain) const {
  std::string_view text = segment.text;
  size_t done = 0;
  auto appendUpTo = [&](size_t end) {
    if (end > done)
      appendPlain(segment.narrow(text.substr(done, end - done)));
  };
  for (size_t place = 0; !tokens.empty() && place < text.size();) {
    const AddedToken *token = match(text.substr(place));
    if (!token) {
      ++place;
      continue;
    }
    std::string_view before = text.substr(0, place);
    place += token->text.size();
    std::string_view after = text.substr(place);
    if (token->isWholeWord && touchesWord(before, after))
      continue;
    appendUpTo((token->stripsLeft ? stripRight(before) : before).size());
    ids.push_back(token->id);
    done = text.size() - (token->stripsRight ? stripLeft(after) : after).size();
  }
  appendUpTo(text.size());
}

} // namespace cogway::runtime
