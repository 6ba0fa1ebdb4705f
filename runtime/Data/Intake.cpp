#include "runtime/Data/Intake.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"
#include "runtime/Tokenizer/TokenizerFiles.h"

#include <algorithm>
#include <charconv>

namespace cogway::runtime {

Intake::Intake(const DataRules &rules, MissingVocabulary ifMissing)
    : rules(rules), subwords(rules, ifMissing) {
  // These are what transformers calls classes that have no names.
  for (size_t index = 0; index < rules.classes.size(); ++index)
    areClassesUnnamed &= rules.classes[index] == fmt::format("LABEL_{}", index);
}

const WordPiece &Intake::requireTokenizer(std::string_view purpose) {
  if (tokenizer)
    return *tokenizer;
  if (!hasVocabulary(rules.tokenizerFiles))
    fail("{} needs a WordPiece tokenizer, but the model has none. Name a "
         "vocab.txt, a tokenizer.json or their folder with --tokenizer",
         purpose);
  tokenizer = atPlace("cannot use the tokenizer", [&] {
    auto parsed =
        std::make_shared<WordPiece>(parseTokenizer(rules.tokenizerFiles));
    if (parsed->size() > rules.vocabularySize)
      fail("it has {} tokens, but the model's vocab_size is {}", parsed->size(),
           rules.vocabularySize);
    // Masking comes later, when its lack could not stop the run from starting.
    if (isMasked(rules.task))
      parsed->getMaskId();
    return parsed;
  });
  return *tokenizer;
}

const WordPiece &Intake::prepareForText(bool isPair) {
  if (isPair && rules.tokenTypeCount < 2)
    fail("a pair of sentences needs two token types, but the model's "
         "type_vocab_size is {}",
         rules.tokenTypeCount);
  int64_t least = countMarkers(isPair) + (isPair ? 2 : 1);
  if (rules.maxLength < least)
    fail("raw text needs a --max-length of at least {}", least);
  return requireTokenizer("raw text");
}

int32_t Intake::findClass(std::string_view label) {
  if (label.empty())
    fail("the label is empty");
  if (auto named = std::ranges::find(rules.classes, label);
      named != rules.classes.end()) {
    hasClassNumbers = true;
    return static_cast<int32_t>(named - rules.classes.begin());
  }
  int64_t number = 0;
  auto [stop, error] = std::from_chars(label.begin(), label.end(), number);
  if (error == std::errc() && stop == label.end()) {
    hasClassNumbers = true;
    return rules.checkExampleLabel(number, "label");
  }
  if (!areClassesUnnamed)
    fail("the label '{}' is none of the model's classes: {}", label,
         formatBriefly(rules.classes));

  auto found = std::ranges::find(foundClasses, label);
  if (found != foundClasses.end())
    return static_cast<int32_t>(found - foundClasses.begin());
  if (foundClasses.size() == rules.classes.size())
    fail("the label '{}' is one too many: the model has {} classes "
         "(--num-labels), and the data has already named {}. Names must match "
         "exactly",
         label, rules.classes.size(), formatBriefly(foundClasses));
  foundClasses.emplace_back(label);
  return static_cast<int32_t>(foundClasses.size() - 1);
}

const std::vector<std::string> &Intake::getFoundClasses() const {
  if (!foundClasses.empty() && hasClassNumbers)
    fail("some labels are numbers, and others are names: {}",
         formatBriefly(foundClasses));
  if (!foundClasses.empty() && foundClasses.size() < rules.classes.size())
    fail("the model has {} classes (--num-labels), but the data names only {}. "
         "Give the labels as numbers, or name the classes in the config's "
         "id2label",
         rules.classes.size(), formatBriefly(foundClasses));
  return foundClasses;
}

Example Intake::makeLabelled(std::string_view text, std::string_view pair,
                             std::string_view label) {
  const WordPiece &wordPiece = prepareForText(!pair.empty());
  std::vector<int32_t> textIds = wordPiece.encode(text);
  std::vector<int32_t> pairIds = wordPiece.encode(pair);
  Tokens first = textIds;
  Tokens second = pairIds;
  ++rows;
  if (truncateLongestFirst(first, second,
                           rules.maxLength - countMarkers(!second.empty())))
    ++truncatedRows;
  Example example = joinSentences(wordPiece, first, second);
  example.label = findClass(label);
  return example;
}

void Intake::reportRows(std::string_view path) {
  if (rows > 0)
    note("{}: read {}, and truncated {} to {} tokens", path,
         formatCount(rows, "row"), truncatedRows, rules.maxLength);
  rows = truncatedRows = 0;
}

Corpus &Intake::getCorpus() {
  if (!corpus) {
    prepareForText(rules.task == Task::BertPretrain);
    corpus = std::make_unique<Corpus>(tokenizer, rules);
  }
  return *corpus;
}

void Intake::addDocument(std::string_view text) {
  while (!text.empty())
    getCorpus().addLine(takeLine(text));
  getCorpus().endDocument();
}

void Intake::addDocuments(const MappedFile &file) {
  atPlace(file.getPath().native(), [&] { getCorpus(); });
  forEachLine(file, [&](std::string_view line) { corpus->addLine(line); });
  corpus->endDocument();
}

} // namespace cogway::runtime
