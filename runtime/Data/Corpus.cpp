#include "runtime/Data/Corpus.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"

#include <algorithm>
#include <utility>

namespace cogway::runtime {

/// The marks among a document's ids.
static constexpr int32_t kBlankLine = -1, kBodyLine = -2, kLineEnd = -3;

std::vector<int32_t> encodeDocument(const Tokenizer &tokenizer,
                                    std::string_view text, bool continues) {
  std::vector<int32_t> ids;
  for (; !text.empty(); continues = false) {
    size_t size = text.size();
    std::string_view whole = takeLine(text);
    std::string_view line = trim(whole);
    if (continues && !line.empty())
      line = {whole.begin(), line.end()};
    if (!continues && line.empty())
      ids.push_back(kBlankLine);
    // These mark the headings of wikis and of Markdown.
    else if (!continues && !line.starts_with('=') && !line.starts_with('#'))
      ids.push_back(kBodyLine);
    if (!line.empty())
      tokenizer.append(line, ids, Side::Source, continues);
    if (whole.size() < size)
      ids.push_back(kLineEnd);
  }
  return ids;
}

/// The tokens that are a mark alone, with or without a space before it.
static std::vector<int32_t> findFullStops(const Tokenizer &tokenizer) {
  std::vector<int32_t> stops;
  for (std::string mark : {".", "!", "?", "\u3002", "\uff01", "\uff1f"})
    for (const char *before : {"a", "a "})
      if (std::vector<int32_t> ids = tokenizer.encode(before + mark);
          !ids.empty() && trim(tokenizer.decode({&ids.back(), 1})) == mark &&
          std::ranges::count(stops, ids.back()) == 0)
        stops.push_back(ids.back());
  return stops;
}

Corpus::Corpus(const Tokenizer &tokenizer, const DataRules &rules)
    : tokenizer(tokenizer), tokenTypeCount(rules.tokenTypeCount),
      makesPairs(rules.task == Task::BertPretrain),
      room(rules.maxLength - getTemplate(tokenizer, makesPairs).size()),
      fullStops(findFullStops(tokenizer)) {
  sentenceStarts.add(0);
}

void Corpus::add(std::span<const int32_t> encoded) {
  for (int32_t id : encoded) {
    if (id >= 0) {
      tokens.add(id);
      if (++sentenceLength == room || std::ranges::count(fullStops, id) != 0)
        endSentence();
    } else if (id == kLineEnd) {
      endSentence();
    } else if (id == kBodyLine) {
      hasBody = true;
    } else if (hasBody) {
      endDocument();
    }
  }
}

void Corpus::endSentence() {
  if (std::exchange(sentenceLength, 0) > 0)
    sentenceStarts.add(tokens.size());
}

void Corpus::endDocument() {
  endSentence();
  int64_t firstPassage = size();
  int64_t end = sentenceStarts.size() - 1;
  while (documentStart < end) {
    Positions sentences{documentStart, documentStart + 1};
    while (sentences.end < end &&
           std::cmp_less_equal(
               countTokens({sentences.begin, sentences.end + 1}), room))
      ++sentences.end;
    // A lone token cannot be cut in two.
    if (!makesPairs || countTokens(sentences) > 1)
      passages.add({sentences, documents.size()});
    documentStart = sentences.end;
  }
  documents.add({firstPassage, size()});
  hasBody = false;
}

void Corpus::checkSize() const {
  if (makesPairs && size() == 1)
    fail("the text makes only one example, so there is no other to draw a "
         "random next sentence from");
}

size_t Corpus::countTokens(Positions sentences) const {
  return sentenceStarts[sentences.end] - sentenceStarts[sentences.begin];
}

std::vector<int32_t> Corpus::getTokens(Positions sentences) const {
  int64_t start = sentenceStarts[sentences.begin];
  return tokens.get(start, sentenceStarts[sentences.end] - start);
}

Example Corpus::get(int64_t index, Random &random) const {
  Positions sentences = passages[index].sentences;
  std::vector<int32_t> passage = getTokens(sentences);
  std::vector<int32_t> unrelated;
  TokenSpan first = passage;
  TokenSpan second;
  std::optional<int32_t> label;
  if (makesPairs) {
    // The cut is between sentences, or inside the only one.
    size_t cut =
        1 +
        random.nextBelow(
            (sentences.size() > 1 ? sentences.size() : std::ssize(first)) - 1);
    if (sentences.size() > 1)
      cut = countTokens(
          {sentences.begin, sentences.begin + static_cast<int64_t>(cut)});
    second = first.subspan(cut);
    first = first.first(cut);
    label = static_cast<int32_t>(random.nextBelow(2));
    if (label == 1)
      second = unrelated =
          drawUnrelated(index, second.size(), room - cut, random);
  }
  Example example = joinSentences(tokenizer, first, second, tokenTypeCount);
  example.label = label;
  example.needsMasking = true;
  return example;
}

/// Text from another document, or from another passage of the only one. So that
/// its shape does not give the label away, it is whole sentences where they fit
/// in `most` tokens, and about as long as the true continuation, `wanted`.
std::vector<int32_t> Corpus::drawUnrelated(int64_t index, size_t wanted,
                                           size_t most, Random &random) const {
  Positions excluded = documents[passages[index].document];
  if (excluded.size() == size())
    excluded = {index, index + 1};
  auto other = static_cast<int64_t>(random.nextBelow(size() - excluded.size()));
  Positions all =
      passages[other + (other < excluded.begin ? 0 : excluded.size())]
          .sentences;

  Positions taken{all.end - 1, all.end};
  while (taken.begin > all.begin && countTokens(taken) < wanted &&
         countTokens({taken.begin - 1, taken.end}) <= most)
    --taken.begin;
  std::vector<int32_t> text = getTokens(taken);
  TokenSpan end = TokenSpan(text).last(std::min(text.size(), most));
  return {end.begin(), end.end()};
}

} // namespace cogway::runtime
