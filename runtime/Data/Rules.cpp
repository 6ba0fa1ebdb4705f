#include "runtime/Data/Rules.h"

#include "runtime/ABI/Names.h"
#include "runtime/Support/Error.h"

#include <algorithm>

namespace cogway::runtime {

Task parseTask(std::string_view name) {
  for (auto [spelling, task] :
       {std::pair(abi::task::kCausalLM, Task::CausalLM),
        {abi::task::kMaskedLM, Task::MaskedLM},
        {abi::task::kBertPretrain, Task::BertPretrain},
        {abi::task::kClassify, Task::Classify},
        {abi::task::kRegress, Task::Regress},
        {abi::task::kClassifyTokens, Task::ClassifyTokens},
        {abi::task::kTranslate, Task::Translate},
        {abi::task::kCustom, Task::Custom}})
    if (name == spelling)
      return task;
  fail("the task '{}' is not supported yet", name);
}

Positions findRealTokens(std::span<const int64_t> mask, std::string_view name) {
  auto begin = std::ranges::find(mask, 1);
  auto end = std::find(begin, mask.end(), 0);
  for (auto flag = mask.begin(); flag != mask.end(); ++flag) {
    if (*flag != 0 && *flag != 1)
      fail("{}[{}] is {}, not 0 or 1", name, flag - mask.begin(), *flag);
    if (*flag == 1 && flag > end)
      fail("{}[{}] marks padding in the middle of the example", name,
           end - mask.begin());
  }
  return {begin - mask.begin(), end - mask.begin()};
}

void checkSameLength(std::string_view name, size_t length,
                     std::string_view other, size_t otherLength) {
  if (length != otherLength)
    fail("\"{}\" has length {}, but \"{}\" has length {}", name, length, other,
         otherLength);
}

std::vector<int32_t> DataRules::takeIds(std::span<const int64_t> column,
                                        Positions real) const {
  if (real.size() > maxLength)
    fail("the example has {} tokens, but the bound (--max-length) is {}",
         real.size(), maxLength);
  for (int64_t index = real.begin; index < real.end; ++index)
    if (column[index] < 0 || column[index] >= vocabularySize)
      fail("token id {} (input_ids[{}]) is out of range for a vocabulary of {}",
           column[index], index, vocabularySize);
  return {column.begin() + real.begin, column.begin() + real.end};
}

std::vector<int32_t> DataRules::takeTypes(std::span<const int64_t> column,
                                          Positions real,
                                          std::string_view name) const {
  for (int64_t index = real.begin; index < real.end; ++index)
    if (column[index] < 0 || column[index] >= tokenTypeCount)
      fail("token type {} ({}[{}]) is out of range: the model's "
           "type_vocab_size is {}",
           column[index], name, index, tokenTypeCount);
  return {column.begin() + real.begin, column.begin() + real.end};
}

std::vector<int32_t>
DataRules::takeTarget(std::span<const int64_t> column) const {
  // The decoder needs a position, even if it scores none.
  while (column.size() > 1 && column.back() == abi::kIgnoredLabel)
    column = column.first(column.size() - 1);
  if (std::ssize(column) > maxLength)
    fail("the target (\"labels\") has {} tokens, but the bound (--max-length) "
         "is {}",
         column.size(), maxLength);
  std::vector<int32_t> target;
  for (int64_t label : column)
    target.push_back(checkTokenLabel(label, "labels", std::ssize(target)));
  return target;
}

int32_t DataRules::checkTokenLabel(int64_t label, std::string_view name,
                                   int64_t index) const {
  if (label != abi::kIgnoredLabel && (label < 0 || label >= classCount))
    fail("label {} ({}[{}]) is out of range: it must be {}, or from 0 to {}",
         label, name, index, abi::kIgnoredLabel, classCount - 1);
  return static_cast<int32_t>(label);
}

int32_t DataRules::checkExampleLabel(int64_t label,
                                     std::string_view name) const {
  int64_t count = task == Task::Classify ? std::ssize(classes) : 2;
  if (label < 0 || label >= count)
    fail("{} {} is out of range: it must be from 0 to {}{}", name, label,
         count - 1, task == Task::Classify ? " (--num-labels)" : "");
  return static_cast<int32_t>(label);
}

void DataRules::checkPredictionCount(const Example &example) const {
  if (std::ssize(example.predictions) > maxPredictions)
    fail("the example has {} scored positions, but the bound "
         "(--max-predictions) is {}",
         example.predictions.size(), maxPredictions);
}

} // namespace cogway::runtime
