#include "runtime/Data/Corpus.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"

#include <algorithm>
#include <utility>

namespace cogway::runtime {

Corpus::Corpus(std::shared_ptr<const WordPiece> wordPiece,
               const DataRules &rules)
    : tokenizer(std::move(wordPiece)),
      makesPairs(rules.task == Task::BertPretrain),
      room(rules.maxLength - countMarkers(makesPairs)),
      fullStops(tokenizer->encode(". ! ? \u3002 \uff01 \uff1f")) {
  std::erase_if(fullStops,
                [&](int32_t id) { return tokenizer->isSpecial(id); });
}

void Corpus::addLine(std::string_view line) {
  line = trim(line);
  if (line.empty()) {
    if (hasBody)
      endDocument();
    return;
  }
  // These mark the headings of wikis and of Markdown.
  hasBody |= !line.starts_with('=') && !line.starts_with('#');
  for (int32_t id : tokenizer->encode(line)) {
    tokens.push_back(id);
    if (std::ranges::count(fullStops, id) != 0 ||
        std::ssize(tokens) - sentenceStarts.back() == room)
      endSentence();
  }
  endSentence();
}

void Corpus::endSentence() {
  if (std::ssize(tokens) > sentenceStarts.back())
    sentenceStarts.push_back(std::ssize(tokens));
}

void Corpus::endDocument() {
  int64_t firstPassage = size();
  int64_t end = std::ssize(sentenceStarts) - 1;
  while (documentStart < end) {
    Positions sentences{documentStart, documentStart + 1};
    while (sentences.end < end &&
           std::ssize(getTokens({sentences.begin, sentences.end + 1})) <= room)
      ++sentences.end;
    // A lone token cannot be cut in two.
    if (!makesPairs || getTokens(sentences).size() > 1)
      passages.push_back({sentences, {}});
    documentStart = sentences.end;
  }
  for (Passage &passage : std::span(passages).subspan(firstPassage))
    passage.document = {firstPassage, size()};
  hasBody = false;
}

void Corpus::checkSize() const {
  if (makesPairs && size() == 1)
    fail("the text makes only one example, so there is no other to draw a "
         "random next sentence from");
}

Tokens Corpus::getTokens(Positions sentences) const {
  return {tokens.begin() + sentenceStarts[sentences.begin],
          tokens.begin() + sentenceStarts[sentences.end]};
}

Example Corpus::get(int64_t index, Random &random) const {
  Positions sentences = passages[index].sentences;
  Tokens first = getTokens(sentences);
  Tokens second;
  std::optional<int32_t> label;
  if (makesPairs) {
    // The cut is between sentences, or inside the only one.
    size_t cut =
        1 +
        random.nextBelow(
            (sentences.size() > 1 ? sentences.size() : std::ssize(first)) - 1);
    if (sentences.size() > 1)
      cut = getTokens(
                {sentences.begin, sentences.begin + static_cast<int64_t>(cut)})
                .size();
    second = first.subspan(cut);
    first = first.first(cut);
    label = static_cast<int32_t>(random.nextBelow(2));
    if (label == 1)
      second = drawUnrelated(index, second.size(), room - cut, random);
  }
  Example example = joinSentences(*tokenizer, first, second);
  example.label = label;
  example.needsMasking = true;
  return example;
}

/// Text from another document, or from another passage of the only one. So that
/// its shape does not give the label away, it is whole sentences where they fit
/// in `most` tokens, and about as long as the true continuation, `wanted`.
Tokens Corpus::drawUnrelated(int64_t index, size_t wanted, size_t most,
                             Random &random) const {
  Positions excluded = passages[index].document;
  if (excluded.size() == size())
    excluded = {index, index + 1};
  auto other = static_cast<int64_t>(random.nextBelow(size() - excluded.size()));
  Positions all =
      passages[other + (other < excluded.begin ? 0 : excluded.size())]
          .sentences;

  Positions taken{all.end - 1, all.end};
  while (taken.begin > all.begin && getTokens(taken).size() < wanted &&
         getTokens({taken.begin - 1, taken.end}).size() <= most)
    --taken.begin;
  Tokens text = getTokens(taken);
  return text.last(std::min(text.size(), most));
}

} // namespace cogway::runtime
