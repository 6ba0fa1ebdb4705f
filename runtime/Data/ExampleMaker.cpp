#include "runtime/Data/ExampleMaker.h"

#include "runtime/ABI/Names.h"
#include "runtime/Data/Corpus.h"
#include "runtime/Data/Fields.h"
#include "runtime/Data/Sentences.h"
#include "runtime/Data/TokenRows.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"
#include "runtime/Tokenizer/TokenizerFiles.h"

#include <algorithm>

namespace cogway::runtime {

static void checkIds(std::span<const int32_t> ids, int64_t limit) {
  for (int32_t id : ids)
    if (id >= limit)
      fail("the text has the token id {}, which is out of range for the "
           "model's vocabulary of {}",
           id, limit);
}

/// For a text or a word that has no tokens, but must have a result.
static int32_t getPlaceholder(const Tokenizer &tokenizer) {
  const RoleIds &roles = tokenizer.getRoles();
  return roles.unknown.value_or(roles.pad.value_or(roles.end.value_or(0)));
}

bool hasBlankSide(const Row &row) {
  return (!row.isPrompt && trim(row.text).empty()) || trim(row.pair).empty();
}

const Tokenizer &
ExampleMaker::requireTokenizer(std::string_view purpose) const {
  std::scoped_lock lock(mutex);
  if (tokenizer)
    return *tokenizer;
  if (readsBytes())
    return *(tokenizer = std::make_shared<Tokenizer>());
  if (!hasVocabulary(rules.tokenizerFiles))
    fail("{} needs a tokenizer, but the model has none. Name a tokenizer.json, "
         "a vocab.txt or their folder with --tokenizer",
         purpose);
  tokenizer = atPlace("cannot use the tokenizer", [&] {
    auto parsed = std::make_shared<Tokenizer>(rules.tokenizerFiles, rules.task);
    // Masking comes later, when a fault could not stop the run from starting.
    if (isMasked(rules.task) && !parsed->getRoles().mask)
      fail("it has no mask token");
    if (isMasked(rules.task) && parsed->size() > rules.vocabularySize)
      fail("it has {} tokens, but the model's vocab_size is {}", parsed->size(),
           rules.vocabularySize);
    return parsed;
  });
  return *tokenizer;
}

const Tokenizer &ExampleMaker::prepareForText(bool isPair) const {
  const Tokenizer &ready = requireTokenizer("raw text");
  int64_t least = getTemplate(ready, isPair).size() + (isPair ? 2 : 1);
  if (rules.maxLength < least)
    fail("raw text needs a --max-length of at least {}", least);
  return ready;
}

const TextCodec &ExampleMaker::requireCodec() const {
  std::scoped_lock lock(mutex);
  if (!codec)
    codec = makeTextCodec(rules);
  return *codec;
}

void ExampleMaker::make(Row &row) const {
  if (rules.task == Task::Custom) {
    row.examples.push_back(readFields(*row.object, rules));
  } else if (row.hasTokens) {
    readTokenRow(row);
  } else if (isMasked(rules.task)) {
    row.document =
        encodeDocument(prepareForText(rules.task == Task::BertPretrain),
                       row.text + '\n' + row.pair);
  } else if (row.isPrompt) {
    completePrompt(row);
  } else if (rules.task == Task::CausalLM) {
    continueText(row);
  } else if (rules.task == Task::Translate) {
    translate(row);
  } else if (rules.task == Task::ClassifyTokens) {
    tag(row);
  } else {
    classify(row);
  }
}

void ExampleMaker::readTokenRow(Row &row) const {
  std::optional<Example> example = readTokens(*row.object, rules);
  if (!example && rules.ignoresLabels)
    fail("the row has no tokens, so there is nothing to predict from");
  if (!example)
    return;
  if (example->needsMasking)
    requireTokenizer("\"labels\" is missing, and drawing masks");
  row.examples.push_back(std::move(*example));
}

std::vector<Example> ExampleMaker::takeWindows(std::vector<int32_t> &ids,
                                               bool isComplete) const {
  checkIds(ids, std::min(rules.vocabularySize, rules.classCount));
  std::vector<Example> windows;
  auto next = ids.begin();
  while (ids.end() - next >= (isComplete ? 1 : rules.maxLength)) {
    auto end = next + std::min<int64_t>(rules.maxLength, ids.end() - next);
    Example &example = windows.emplace_back();
    example.ids.assign(next, end);
    example.labels = example.ids;
    next = end;
  }
  ids.erase(ids.begin(), next);
  return windows;
}

void ExampleMaker::continueText(Row &row) const {
  if (row.text.empty())
    return;
  const Tokenizer &ready = requireTokenizer("raw text");
  std::vector<int32_t> ids =
      joinSentences(ready, ready.encode(row.text), {}, 0).ids;
  row.isTooLong = std::ssize(ids) > rules.maxLength;
  row.examples = takeWindows(ids, /*isComplete=*/true);
}

/// The two are tokenized as one text, as the model has always seen text. A
/// token that spans the join is scored, or the completion's start would not be.
void ExampleMaker::completePrompt(Row &row) const {
  if (hasBlankSide(row))
    return;
  const Tokenizer &ready = requireTokenizer("raw text");
  Example example;
  for (const Template::Marker &marker : ready.getSingleTemplate().before)
    example.ids.push_back(marker.id);
  std::vector<int32_t> prompt = example.ids;
  ready.append(row.text, prompt);
  ready.append(row.text + row.pair, example.ids);
  int64_t start =
      std::ranges::mismatch(prompt, example.ids).in1 - prompt.begin();

  int32_t end = ready.getRoles().end.value_or(rules.special.end);
  if (end >= 0 &&
      (std::ssize(example.ids) == start || example.ids.back() != end))
    example.ids.push_back(end);
  row.isTooLong = std::ssize(example.ids) > rules.maxLength;
  example.ids.resize(std::min(std::ssize(example.ids), rules.maxLength));
  if (start >= std::ssize(example.ids))
    return;
  checkIds(example.ids, std::min(rules.vocabularySize, rules.classCount));
  example.labels = example.ids;
  std::fill_n(example.labels.begin(), start, abi::kIgnoredLabel);
  row.examples.push_back(std::move(example));
}

void ExampleMaker::translate(Row &row) const {
  if (hasBlankSide(row))
    return;
  const TextCodec &ready = requireCodec();
  auto encode = [&](std::string_view text, Side side, int64_t limit) {
    std::vector<int32_t> ids = ready.encode(text, side);
    row.isTooLong |= ready.truncate(ids, side, rules.maxLength);
    checkIds(ids, limit);
    return ids;
  };
  Example &example = row.examples.emplace_back();
  example.ids = encode(rules.columns.sourcePrefix + row.text, Side::Source,
                       rules.vocabularySize);
  example.target = encode(row.pair, Side::Target, rules.classCount);
}

void ExampleMaker::classify(Row &row) const {
  const Tokenizer &ready = prepareForText(!row.pair.empty());
  std::vector<int32_t> textIds = ready.encode(row.text);
  std::vector<int32_t> pairIds;
  if (!row.pair.empty())
    pairIds = ready.encode(row.pair);
  TokenSpan first = textIds;
  TokenSpan second = pairIds;
  row.isTooLong = truncateLongestFirst(
      first, second,
      rules.maxLength - getTemplate(ready, !second.empty()).size());
  Example example = joinSentences(ready, first, second, rules.tokenTypeCount);
  if (example.ids.empty())
    example.ids.push_back(getPlaceholder(ready));
  checkIds(example.ids, rules.vocabularySize);
  row.examples.push_back(std::move(example));
}

void ExampleMaker::tag(Row &row) const {
  if (row.words.empty() && !rules.ignoresLabels)
    return;
  const Tokenizer &ready = prepareForText(/*isPair=*/false);
  const Template &form = ready.getSingleTemplate();
  size_t room = rules.maxLength - form.size();
  std::vector<int32_t> ids;
  std::vector<int32_t> labels(form.before.size(), abi::kIgnoredLabel);
  for (size_t word = 0; word < row.words.size() && ids.size() <= room; ++word) {
    size_t start = ids.size();
    ready.appendWord(row.words[word], ids);
    if (ids.size() == start && rules.ignoresLabels)
      ids.push_back(getPlaceholder(ready));
    labels.resize(form.before.size() + std::min(ids.size(), room),
                  abi::kIgnoredLabel);
    if (start < std::min(ids.size(), room))
      labels[form.before.size() + start] = static_cast<int32_t>(word);
  }
  row.isTooLong = ids.size() > room;
  ids.resize(std::min(ids.size(), room));
  Example example = joinSentences(ready, ids, {}, rules.tokenTypeCount);
  if (example.ids.empty())
    example.ids.push_back(getPlaceholder(ready));
  checkIds(example.ids, rules.vocabularySize);
  example.labels = std::move(labels);
  example.labels.resize(example.ids.size(), abi::kIgnoredLabel);
  row.examples.push_back(std::move(example));
}

} // namespace cogway::runtime
