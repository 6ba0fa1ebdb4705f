#include "runtime/Command/Tokenize.h"

#include "runtime/ABI/Names.h"
#include "runtime/Model/DataSetup.h"
#include "runtime/Support/Json.h"
#include "runtime/Support/Text.h"

namespace cogway::runtime {

static std::string formatExample(const Example &example,
                                 const DataRules &rules) {
  Task task = rules.task;
  auto widen = [&](const std::vector<int32_t> &values, int64_t filler) {
    std::vector<int64_t> column(values.begin(), values.end());
    column.resize(example.ids.size(), filler);
    return column;
  };
  JsonWriter row;
  row.addIntegers("input_ids", widen(example.ids, 0));
  if (task == Task::Translate) {
    std::vector<int64_t> labels(example.target.begin(), example.target.end());
    return row.addIntegers("labels", labels).getLine();
  }
  if (task != Task::CausalLM && rules.tokenTypeCount > 0)
    row.addIntegers("token_type_ids", widen(example.types, 0));
  if (!scoresOnlyExamples(task)) {
    std::vector<int64_t> labels = widen(example.labels, abi::kIgnoredLabel);
    for (const Prediction &prediction : example.predictions)
      labels[prediction.position] = prediction.label;
    row.addIntegers("labels", labels);
  }
  if (example.label)
    row.addInteger(task == Task::Classify ? "label" : "next_sentence_label",
                   *example.label);
  if (example.value)
    row.addNumber("label", *example.value);
  return row.getLine();
}

void tokenize(const Program &program, const RunOptions &options) {
  if (describeData(program).task == Task::Custom)
    fail("the model names its own fields of the data, so it has no tokens");
  Dataset data = readTrainingData(program, options);
  Loader loader(data, getTrainingOrder(program, options));
  int64_t steps = countSteps(options, loader.getSampler());
  for (int64_t step = 1; step <= steps; ++step) {
    std::string lines;
    loader.load(step, [&](const Example &example) {
      lines += formatExample(example, data.getRules());
    });
    printResult(lines);
  }
}

} // namespace cogway::runtime
