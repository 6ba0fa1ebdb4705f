#include "runtime/Tokenizer/TextCodec.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"

#include <algorithm>

namespace cogway::runtime {

static Frame makeFrame(const Template &single) {
  Frame frame;
  for (Template::Marker marker : single.before)
    frame.prefix.push_back(marker.id);
  for (Template::Marker marker : single.after)
    frame.suffix.push_back(marker.id);
  return frame;
}

TextCodec::TextCodec(std::shared_ptr<const Tokenizer> given,
                     const DataRules &rules)
    : tokenizer(std::move(given)),
      sourceFrame(makeFrame(tokenizer->getSingleTemplate())),
      targetFrame(sourceFrame), idCount(tokenizer->size()) {
  if (rules.task == Task::Translate)
    followConfig(rules.special);
}

/// A target has to start as generation will, and end with what stops it.
void TextCodec::followConfig(const SpecialTokens &special) {
  if (targetFrame.suffix.empty()) {
    if (special.end < 0)
      fail("neither it nor the model's config (eos_token_id) names a token to "
           "end a text with");
    sourceFrame.suffix = targetFrame.suffix = {special.end};
  } else if (special.end >= 0 && targetFrame.suffix.back() != special.end) {
    note("warning: the tokenizer ends a text with {}, but generation stops at "
         "the config's eos_token_id, {}",
         targetFrame.suffix.back(), special.end);
  }
  std::vector<int32_t> &prefix = targetFrame.prefix;
  if (special.forcedFirst >= 0 &&
      (prefix.empty() || prefix.front() != special.forcedFirst))
    prefix.insert(prefix.begin(), special.forcedFirst);
  idCount = std::max<int64_t>(idCount, special.end + 1);
}

std::vector<int32_t> TextCodec::encode(std::string_view text, Side side) const {
  const Frame &frame = getFrame(side);
  std::vector<int32_t> ids = frame.prefix;
  tokenizer->append(text, ids, side);
  ids.insert(ids.end(), frame.suffix.begin(), frame.suffix.end());
  return ids;
}

bool TextCodec::truncate(std::vector<int32_t> &ids, Side side,
                         int64_t most) const {
  const Frame &frame = getFrame(side);
  if (most <= frame.size())
    fail("raw text needs a --max-length of at least {}", frame.size() + 1);
  if (std::ssize(ids) <= most)
    return false;
  ids.erase(ids.begin() + most - std::ssize(frame.suffix),
            ids.end() - std::ssize(frame.suffix));
  return true;
}

std::unique_ptr<TextCodec> makeTextCodec(const DataRules &rules) {
  if (rules.hasTokenizer)
    return atPlace("cannot use the tokenizer", [&] {
      return std::make_unique<TextCodec>(
          std::make_shared<Tokenizer>(rules.tokenizerFiles, rules.task), rules);
    });
  if (rules.task == Task::Translate)
    fail("raw text needs a tokenizer, but the model has none. Name one with "
         "--tokenizer, or give token ids. One is learnt only in training from "
         "fresh weights, which a config alone as --model gives");
  return std::make_unique<TextCodec>(std::make_shared<Tokenizer>(), rules);
}

} // namespace cogway::runtime
