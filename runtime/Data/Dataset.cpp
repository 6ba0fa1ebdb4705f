#include "runtime/Data/Dataset.h"

#include "runtime/Data/Intake.h"
#include "runtime/Records/RecordFile.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"

#include <fmt/format.h>

#include <algorithm>

namespace cogway::runtime {

Dataset::Dataset(std::span<const std::string> patterns, DataRules modelRules,
                 MissingVocabulary ifMissing)
    : rules(std::move(modelRules)) {
  std::vector<Input> inputs = listInputs(patterns, rules);
  std::string place = formatBriefly(patterns);
  read(inputs, place, ifMissing);
  // The text has only given its vocabulary so far.
  if (size() == 0)
    read(inputs, place, MissingVocabulary::Refuse);
  note("Read {} from {}", formatCount(size(), "example"), place);
}

void Dataset::read(std::span<const Input> inputs, const std::string &place,
                   MissingVocabulary ifMissing) {
  Hasher hasher;
  Intake intake(rules, ifMissing);
  SubwordIntake &subwords = intake.getSubwords();
  for (const Input &input : inputs) {
    if (input.targetPath.empty())
      addFile(MappedFile(input.path), intake, hasher);
    else
      addParallelText(input, intake);
  }

  if (subwords.isLearning()) {
    if (size() > 0)
      fail("{}: some examples are token ids and some are raw text, but the "
           "model has no tokenizer. Name that of the ids with --tokenizer",
           place);
    rules.tokenizerFiles = subwords.learnVocabulary();
    rules.hasTokenizer = true;
    return;
  }

  atPlace(place, [&] {
    if (std::unique_ptr<Corpus> corpus = intake.takeCorpus()) {
      corpus->checkSize();
      addSource(std::move(corpus));
    }
    if (!recordFiles.empty() && !sources.empty())
      fail("TFRecord files, such as {}, cannot be mixed with other formats",
           recordFiles.front());
    if (size() == 0)
      fail("the data is empty: it has no examples");
    nameClasses(intake.getFoundClasses());
  });

  tokenizer = intake.getTokenizer();
  if (tokenizer || subwords.hasUsedTokenizer())
    for (const auto &[name, contents] : rules.tokenizerFiles)
      hasher.addField(contents);
  if (rules.task == Task::Translate)
    hasher.addField(subwords.getPairHash());
  hash = hasher.getHex();
}

void Dataset::addParallelText(const Input &input, Intake &intake) {
  MappedFile source(input.path);
  MappedFile target(input.targetPath);
  // One of the two may have been found by its suffix alone.
  for (const MappedFile *file : {&source, &target})
    detectFormat(*file, rules.task);
  addSource(openParallelText(source, target, intake));
  intake.getSubwords().report(
      fmt::format("{} to {}", input.path, input.targetPath));
}

void Dataset::addFile(const MappedFile &file, Intake &intake, Hasher &hasher) {
  switch (detectFormat(file, rules.task)) {
  case Format::Records:
    addRecords(file.getPath(), hasher);
    return;
  case Format::JsonLines:
    addSource(openJsonLines(file, intake));
    break;
  case Format::Table:
    addSource(openTable(file, intake));
    break;
  case Format::Text:
    if (rules.task == Task::CausalLM)
      addSource(openText(file, intake));
    else
      intake.addDocuments(file);
    break;
  }
  intake.reportRows(file.getPath().native());
  intake.getSubwords().report(file.getPath().native());
  hasher.addFile(file);
}

void Dataset::addRecords(const std::string &path, Hasher &hasher) {
  RecordReader reader(path);
  for (std::string record; reader.read(record); ++recordCount) {
    atPlace(reader.getPlace(), [&] { parseRecord(record, rules); });
    hasher.addField(record);
  }
  // Where a file ends affects the shuffle.
  hasher.addField("");
  recordFiles.push_back(path);
}

void Dataset::addSource(std::unique_ptr<Source> source) {
  starts.push_back(starts.back() + source->size());
  sources.push_back(std::move(source));
}

/// Sorts the names, so that the order of the rows does not decide the classes.
void Dataset::nameClasses(const std::vector<std::string> &found) {
  if (found.empty())
    return;
  rules.classes = found;
  std::ranges::sort(rules.classes);
  for (const std::string &name : found)
    classOfLabel.push_back(static_cast<int32_t>(
        std::ranges::find(rules.classes, name) - rules.classes.begin()));
  note("The classes are, from 0: {}", fmt::join(rules.classes, ", "));
}

std::pair<const Source &, int64_t> Dataset::find(int64_t index) const {
  auto start = std::ranges::upper_bound(starts, index) - 1;
  return {*sources[start - starts.begin()], index - *start};
}

Lengths Dataset::measure(int64_t index, Random random) const {
  auto [source, place] = find(index);
  return source.measure(place, random);
}

Example Dataset::get(int64_t index, Random random) const {
  auto [source, place] = find(index);
  Example example = source.get(place, random);
  if (example.needsMasking)
    drawMasks(example, *tokenizer, rules.maxPredictions, random);
  example.areLabelsTags = rules.task == Task::ClassifyTokens;
  if (!classOfLabel.empty())
    example.label = classOfLabel[*example.label];
  return example;
}

} // namespace cogway::runtime
