#include "runtime/Data/TokenRows.h"

#include "runtime/ABI/Names.h"

#include <numeric>

namespace cogway::runtime {
namespace {

std::vector<int64_t> getColumn(const JsonObject &row, std::string_view name,
                               size_t length) {
  std::vector<int64_t> values = row.getIntegers(name);
  checkSameLength(name, values.size(), "input_ids", length);
  return values;
}

void addTokenLabels(const std::vector<int64_t> &column, Positions real,
                    const DataRules &rules, Example &example) {
  for (int64_t index = real.begin; index < real.end; ++index) {
    int32_t label = rules.checkTokenLabel(column[index], "labels", index);
    if (rules.task == Task::CausalLM)
      example.labels.push_back(label);
    else if (label != abi::kIgnoredLabel)
      example.predictions.push_back(
          {static_cast<int32_t>(index - real.begin), label});
  }
  rules.checkPredictionCount(example);
}

} // namespace

std::optional<Example> readTokens(const JsonObject &row,
                                  const DataRules &rules) {
  std::vector<int64_t> ids = row.getIntegers("input_ids");
  bool hasLabels = (rules.task == Task::CausalLM || isMasked(rules.task)) &&
                   row.has("labels");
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
  if (rules.task != Task::CausalLM && rules.tokenTypeCount > 0 &&
      row.has("token_type_ids"))
    example.types = rules.takeTypes(
        getColumn(row, "token_type_ids", ids.size()), real, "token_type_ids");
  if (hasLabels || rules.task == Task::CausalLM)
    addTokenLabels(labels, real, rules, example);
  example.needsMasking = isMasked(rules.task) && !hasLabels;

  if (rules.task == Task::ClassifyTokens) {
    example.labels.resize(real.size());
    std::iota(example.labels.begin(), example.labels.end(), real.begin);
  }
  constexpr const char *kNextSentence = "next_sentence_label";
  if (rules.task == Task::BertPretrain)
    example.label =
        rules.checkExampleLabel(row.getInteger(kNextSentence), kNextSentence);
  return example;
}

} // namespace cogway::runtime
