#include "runtime/Data/Finishing.h"

#include "runtime/ABI/Names.h"
#include "runtime/Data/Sentences.h"

namespace cogway::runtime {

void setLabels(Row &row, const RowReader &reader, const DataRules &rules,
               LabelCensus &census) {
  std::vector<int32_t> indices = countLabels(row, reader, census);
  for (Example &example : row.examples) {
    example.value = row.value;
    if (rules.task == Task::Classify && !rules.ignoresLabels)
      example.label = indices.front();
    if (rules.task == Task::ClassifyTokens)
      for (int32_t &label : example.labels)
        if (label != abi::kIgnoredLabel)
          label = rules.ignoresLabels ? 0 : indices[label];
  }
}

void finishExample(Example &example, const DataRules &rules,
                   const Tokenizer *tokenizer,
                   std::span<const int32_t> classOfLabel, Random &random) {
  if (example.needsMasking)
    drawMasks(example, *tokenizer, rules.maxPredictions, random);
  example.areLabelsTags = rules.task == Task::ClassifyTokens;
  if (classOfLabel.empty())
    return;
  if (example.label)
    example.label = classOfLabel[*example.label];
  for (int32_t &tag : example.labels)
    if (tag != abi::kIgnoredLabel)
      tag = classOfLabel[tag];
}

} // namespace cogway::runtime
