#include "runtime/Tokenizer/TextCodec.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"
#include "runtime/Tokenizer/TokenizerJson.h"
#include "runtime/Tokenizer/Unicode.h"

#include <algorithm>

namespace cogway::runtime {
namespace {

class Bytes final : public Subwords {
public:
  void append(std::string_view text, Side, bool,
              std::vector<int32_t> &ids) override {
    for (uint8_t byte : text)
      ids.push_back(byte);
  }
  void spell(int32_t id, std::string &text) const override {
    text += static_cast<char>(id);
  }
  int64_t size() const override { return UINT8_MAX + 1; }
};

SubwordSpec readSubwords(const FileSet &files, Task task) {
  // A `tokenizer.json` beside such a model was converted from it.
  for (const char *name :
       {kSourceModelFile, kPieceModelFile, kTokenizerModelFile})
    if (files.contains(name))
      return readSentencePiece(files, task);
  if (files.contains(kWordPieceFile) && !files.contains(kTokenizerFile) &&
      !files.contains(kIdsFile))
    fail("{} is for WordPiece, but this task needs byte-level BPE or "
         "SentencePiece",
         kWordPieceFile);
  return readByteLevel(files, task);
}

} // namespace

TextCodec::TextCodec(SubwordSpec spec, const DataRules &rules)
    : subwords(std::move(spec.subwords)),
      rawTokens(spec.addedTokens, /*isNormalized=*/false),
      normalizedTokens(spec.addedTokens, /*isNormalized=*/true),
      sourceFrame(spec.frame), targetFrame(spec.frame),
      trimsText(spec.trimsText), idCount(subwords->size()) {
  for (const AddedToken &token : spec.addedTokens) {
    spellings[token.id] = token.isSpecial ? "" : token.text;
    idCount = std::max<int64_t>(idCount, token.id + 1);
  }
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
  append(text, side, /*continues=*/false, ids);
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

void TextCodec::append(std::string_view text, Side side, bool continues,
                       std::vector<int32_t> &ids) const {
  rawTokens.split(text, ids, [&](std::string_view part) {
    normalizedTokens.split(part, ids, [&](std::string_view plain) {
      subwords->append(plain, side, continues && plain.data() == text.data(),
                       ids);
    });
  });
}

/// No token goes on from the end of a word into the white space after it.
size_t TextCodec::findCut(std::string_view text, size_t least) const {
  for (size_t place = std::max<size_t>(least, 1);
       (place = text.find_first_of(" \r\n", place)) != std::string_view::npos;
       ++place)
    if (!isSpace(getLastCharacter(text.substr(0, place))) &&
        !rawTokens.reaches(text, place) &&
        !normalizedTokens.reaches(text, place))
      return place;
  return text.size();
}

std::string TextCodec::decode(std::span<const int32_t> ids) const {
  std::string text;
  for (int32_t id : ids) {
    if (auto added = spellings.find(id); added != spellings.end())
      text += added->second;
    else if (id < subwords->size())
      subwords->spell(id, text);
  }
  return trimsText ? std::string(trim(text)) : text;
}

std::unique_ptr<TextCodec> makeTextCodec(const DataRules &rules) {
  if (rules.hasTokenizer)
    return atPlace("cannot use the tokenizer", [&] {
      return std::make_unique<TextCodec>(
          readSubwords(rules.tokenizerFiles, rules.task), rules);
    });
  if (rules.task == Task::Translate)
    fail("raw text needs a tokenizer, but the model has none. Name one with "
         "--tokenizer, or give token ids. One is learnt only in training from "
         "fresh weights, which a config alone as --model gives");
  return std::make_unique<TextCodec>(SubwordSpec{std::make_unique<Bytes>()},
                                     rules);
}

} // namespace cogway::runtime
