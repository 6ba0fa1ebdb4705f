#include "runtime/Data/SubwordIntake.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"

#include <fmt/format.h>

#include <algorithm>

namespace cogway::runtime {

std::vector<SideNames> listSideNames(const DataRules &rules) {
  std::vector<SideNames> names{{"source", "target"}, {"text", "text_pair"}};
  if (!rules.sourceLanguage.empty())
    names.insert(names.begin(), {toLower(rules.sourceLanguage),
                                 toLower(rules.targetLanguage)});
  return names;
}

std::string describeSideNames(const DataRules &rules) {
  std::vector<std::string> choices;
  for (const SideNames &names : listSideNames(rules))
    choices.push_back(
        fmt::format(R"("{}" and "{}")", names.source, names.target));
  if (rules.sourceLanguage.empty())
    choices.emplace_back("the languages of --source-lang and --target-lang");
  return fmt::to_string(fmt::join(choices, ", or "));
}

static void checkIds(std::span<const int32_t> ids, int64_t limit) {
  for (int32_t id : ids)
    if (id >= limit)
      fail("the text has the token id {}, which is out of range for the "
           "model's vocabulary of {}",
           id, limit);
}

const TextCodec &SubwordIntake::getCodec() {
  if (!codec)
    codec = makeTextCodec(rules);
  return *codec;
}

bool SubwordIntake::encodeSide(std::string_view text, Side side,
                               std::vector<int32_t> &ids) {
  ids = getCodec().encode(text, side);
  bool isLong = codec->truncate(ids, side, rules.maxLength);
  checkIds(ids, side == Side::Source ? rules.vocabularySize : rules.classCount);
  return isLong;
}

void SubwordIntake::addPair(std::string_view source, std::string_view target,
                            ExampleList &examples) {
  ++rows;
  if (trim(source).empty() || trim(target).empty()) {
    ++blankRows;
    return;
  }
  if (!rules.hasTokenizer && ifMissing == MissingVocabulary::Learn) {
    if (!learner)
      learner.emplace(std::min(rules.vocabularySize, rules.classCount),
                      rules.special);
    learner->add(source);
    learner->add(target);
    return;
  }
  Example example;
  bool isLong = encodeSide(source, Side::Source, example.ids);
  isLong |= encodeSide(target, Side::Target, example.target);
  longRows += isLong ? 1 : 0;
  examples.add(example);
  pairHasher.addField(source);
  pairHasher.addField(target);
}

void SubwordIntake::addRow(std::string_view text, ExampleList &examples) {
  std::vector<int32_t> ids;
  if (!text.empty())
    ids = getCodec().encodeSource(text);
  ++rows;
  blankRows += ids.empty() ? 1 : 0;
  longRows += std::ssize(ids) > rules.maxLength ? 1 : 0;
  addWindows(ids, /*isComplete=*/true, examples);
}

void SubwordIntake::addWindows(std::vector<int32_t> &ids, bool isComplete,
                               ExampleList &examples) const {
  checkIds(ids, std::min(rules.vocabularySize, rules.classCount));
  auto next = ids.begin();
  Example example;
  while (ids.end() - next >= (isComplete ? 1 : rules.maxLength)) {
    auto end = next + std::min<int64_t>(rules.maxLength, ids.end() - next);
    example.ids.assign(next, end);
    example.labels = example.ids;
    examples.add(example);
    next = end;
  }
  ids.erase(ids.begin(), next);
}

void SubwordIntake::report(std::string_view place) {
  if (rows > 0 && rules.task == Task::CausalLM)
    note("{}: read {}, skipped {} with no text, and cut {} into windows of {} "
         "tokens",
         place, formatCount(rows, "row"), blankRows, longRows, rules.maxLength);
  else if (rows > 0 && !learner)
    note("{}: read {}, skipped {} with a blank side, and truncated {} to {} "
         "tokens",
         place, formatCount(rows, "pair"), blankRows, longRows,
         rules.maxLength);
  rows = blankRows = longRows = 0;
}

} // namespace cogway::runtime
