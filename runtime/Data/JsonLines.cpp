#include "runtime/ABI/Names.h"
#include "runtime/Data/Fields.h"
#include "runtime/Data/Intake.h"
#include "runtime/Data/Source.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Json.h"
#include "runtime/Support/Text.h"

namespace cogway::runtime {
namespace {

std::vector<int64_t> getColumn(const JsonObject &row, std::string_view name,
                               size_t length) {
  std::vector<int64_t> values = row.getIntegers(name);
  checkSameLength(name, values.size(), "input_ids", length);
  return values;
}

/// A class is given by its number or its name.
std::string getClass(const JsonObject &row) {
  return row.isString("label") ? row.getString("label")
                               : fmt::to_string(row.getInteger("label"));
}

void addTokenLabels(const std::vector<int64_t> &column, Positions real,
                    const DataRules &rules, Example &example) {
  for (int64_t index = real.begin; index < real.end; ++index) {
    int32_t label = rules.checkTokenLabel(column[index], "labels", index);
    if (!isMasked(rules.task))
      example.labels.push_back(label);
    else if (label != abi::kIgnoredLabel)
      example.predictions.push_back(
          {static_cast<int32_t>(index - real.begin), label});
  }
  rules.checkPredictionCount(example);
}

/// Nothing if the row has no tokens.
std::optional<Example> readTokens(const JsonObject &row, Intake &intake) {
  const DataRules &rules = intake.getRules();
  std::vector<int64_t> ids = row.getIntegers("input_ids");
  bool tags = rules.task == Task::ClassifyTokens;
  bool hasLabels = !rules.ignoresLabels && !scoresOnlyExamples(rules.task) &&
                   rules.task != Task::Translate && (tags || row.has("labels"));
  std::vector<int64_t> labels =
      hasLabels ? getColumn(row, "labels", ids.size()) : ids;
  Positions real{0, std::ssize(ids)};
  if (row.has("attention_mask"))
    real = findRealTokens(getColumn(row, "attention_mask", ids.size()),
                          "attention_mask");
  if (real.size() == 0)
    return std::nullopt;

  Example example;
  example.ids = rules.takeIds(ids, real);
  if (rules.task == Task::Translate) {
    example.target = rules.takeTarget(row.getIntegers("labels"));
    return example.target.empty() ? std::nullopt : std::optional(example);
  }
  if (rules.task != Task::CausalLM && row.has("token_type_ids"))
    example.types = rules.takeTypes(
        getColumn(row, "token_type_ids", ids.size()), real, "token_type_ids");
  if (hasLabels || rules.task == Task::CausalLM) {
    addTokenLabels(labels, real, rules, example);
  } else if (isMasked(rules.task)) {
    intake.requireTokenizer("\"labels\" is missing, and drawing masks");
    example.needsMasking = true;
  }

  if (rules.ignoresLabels) {
    if (tags)
      example.labels.assign(example.ids.size(), 0);
    return example;
  }
  constexpr const char *kNextSentence = "next_sentence_label";
  if (rules.task == Task::BertPretrain)
    example.label =
        rules.checkExampleLabel(row.getInteger(kNextSentence), kNextSentence);
  else if (rules.task == Task::Classify)
    example.label = intake.findClass(getClass(row));
  else if (rules.task == Task::Regress)
    example.value = static_cast<float>(row.getNumber("label"));
  return example;
}

/// The member that has `name` in any letter case. A `null` is an empty text.
std::optional<std::string> findText(const JsonObject &row,
                                    std::span<const std::string> keys,
                                    std::string_view name) {
  for (const std::string &key : keys)
    if (toLower(key) == name)
      return row.has(key) ? row.getString(key) : "";
  return std::nullopt;
}

void readPair(const JsonObject &row, Intake &intake, ExampleList &examples) {
  constexpr const char *kNested = "translation";
  JsonObject texts =
      row.has(kNested) && !row.isString(kNested) ? row.getObject(kNested) : row;
  std::vector<std::string> keys = texts.getNames();
  for (const SideNames &names : listSideNames(intake.getRules())) {
    std::optional<std::string> source = findText(texts, keys, names.source);
    std::optional<std::string> target =
        source ? findText(texts, keys, names.target) : std::nullopt;
    if (target) {
      intake.getSubwords().addPair(*source, *target, examples);
      return;
    }
  }
  fail("the row needs \"input_ids\", or the texts {}. It has {}",
       describeSideNames(intake.getRules()),
       keys.empty() ? "no keys" : formatBriefly(keys));
}

void readText(const JsonObject &row, Intake &intake, ExampleList &examples) {
  Task task = intake.getRules().task;
  if (task == Task::CausalLM) {
    intake.getSubwords().addRow(row.getString("text"), examples);
    return;
  }
  std::string pair = row.has("text_pair") ? row.getString("text_pair") : "";
  if (task == Task::Classify)
    examples.add(
        intake.makeLabelled(row.getString("text"), pair, getClass(row)));
  else
    intake.addDocument(row.getString("text") + '\n' + pair);
}

} // namespace

std::unique_ptr<Source> openJsonLines(const MappedFile &file, Intake &intake) {
  std::unique_ptr<ExampleList> examples = intake.startList();
  int64_t emptyRows = 0;
  forEachLine(file, [&](std::string_view line) {
    if (trim(line).empty())
      return;
    JsonObject row = JsonObject::parse(line);
    if (intake.getRules().task == Task::Custom)
      examples->add(readFields(row, intake.getRules()));
    else if (!row.has("input_ids") && intake.getRules().task == Task::Translate)
      readPair(row, intake, *examples);
    else if (!row.has("input_ids") && row.has("text"))
      readText(row, intake, *examples);
    else if (std::optional<Example> example = readTokens(row, intake))
      examples->add(*example);
    else
      ++emptyRows;
  });
  if (emptyRows > 0)
    note("{}: left out {} with no tokens", file.getPath().native(),
         formatCount(emptyRows, "line"));
  return examples;
}

} // namespace cogway::runtime
