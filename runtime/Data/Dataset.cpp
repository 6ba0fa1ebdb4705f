#include "runtime/Data/Dataset.h"

#include "runtime/Data/Finishing.h"
#include "runtime/Data/Header.h"
#include "runtime/Data/Intake.h"
#include "runtime/Records/RecordFile.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"

#include <algorithm>

namespace cogway::runtime {

/// Only the options that were given count.
static void addColumns(const ColumnNames &columns, Hasher &hasher) {
  for (const auto &[role, name] : {std::pair("text", columns.text),
                                   {"pair", columns.textPair},
                                   {"label", columns.label},
                                   {"prompt", columns.prompt},
                                   {"completion", columns.completion},
                                   {"prefix", columns.sourcePrefix}})
    if (!name.empty())
      hasher.addField(fmt::format("{}={}", role, name));
}

Dataset::Dataset(std::span<const std::string> patterns, DataRules modelRules,
                 MissingVocabulary ifMissing, bool isForTraining)
    : rules(std::move(modelRules)), isForTraining(isForTraining) {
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
  for (const Input &input : inputs) {
    if (input.targetPath.empty())
      addFile(MappedFile(input.path), intake, hasher);
    else
      addParallelText(input, intake);
  }

  if (intake.isLearning()) {
    if (size() > 0)
      fail("{}: some examples are token ids and some are raw text, but the "
           "model has no tokenizer. Name that of the ids with --tokenizer",
           place);
    rules.tokenizerFiles = intake.learnVocabulary();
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
  });
  if (hasClasses(rules.task) && readsLabels(rules) && recordFiles.empty())
    settleClasses(intake.getCensus());

  if (isMasked(rules.task))
    tokenizer = intake.getMaker().getTokenizer();
  if (intake.getMaker().hasUsedTokenizer())
    for (const auto &[name, contents] : rules.tokenizerFiles)
      hasher.addField(contents);
  if (rules.task == Task::Translate)
    hasher.addField(intake.getPairHash());
  addColumns(rules.columns, hasher);
  hash = hasher.getHex();
}

void Dataset::addParallelText(const Input &input, Intake &intake) {
  MappedFile source(input.path);
  MappedFile target(input.targetPath);
  // One of the two may have been found by its suffix alone.
  for (const MappedFile *file : {&source, &target})
    detectFormat(*file, rules.task);
  addSource(
      intake.readRows(*openParallelText(source, target),
                      fmt::format("{} to {}", input.path, input.targetPath)));
}

void Dataset::addFile(const MappedFile &file, Intake &intake, Hasher &hasher) {
  const std::string &path = file.getPath().native();
  Format format = detectFormat(file, rules.task);
  if (format == Format::Records)
    return addRecords(path, hasher);
  hasher.addFile(file);
  if (format == Format::Text &&
      (rules.task == Task::CausalLM || isMasked(rules.task)) &&
      !startsAsTable(file, rules)) {
    if (namesTextColumns(rules.columns))
      note("{}: read as plain text, as no header names those columns", path);
    if (isMasked(rules.task))
      intake.readDocuments(file);
    else
      addSource(rules.hasTokenizer ? intake.readWindows(file)
                                   : openBytes(file, rules));
    return;
  }
  addSource(intake.readRows(*openRows(file, format, rules), path));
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

void Dataset::settleClasses(const LabelCensus &census) {
  bool wereSettled = std::exchange(rules.areClassesSettled, true);
  if (!wereSettled && (isForTraining || areUnnamed(rules.classes)))
    rules.classes = census.nameClasses(isForTraining);
  classOfLabel = census.findClasses(rules.classes, wereSettled);
  if (!wereSettled)
    census.report(rules.classes, classOfLabel);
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
  finishExample(example, rules, tokenizer.get(), classOfLabel, random);
  return example;
}

} // namespace cogway::runtime
