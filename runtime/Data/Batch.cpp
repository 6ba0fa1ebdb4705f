#include "runtime/Data/Batch.h"

#include "runtime/ABI/Names.h"
#include "runtime/Support/Random.h"

#include <algorithm>
#include <span>

namespace cogway::runtime {

void Batch::clear() {
  inputIds.clear();
  tokenTypes.clear();
  rowKeys.clear();
  labels.clear();
  starts.resize(1);
  targets.clear();
  targetRowKeys.clear();
  targetStarts.resize(1);
  predictionRows.clear();
  predictionLabels.clear();
  predictionWeights.clear();
  predictionStarts.resize(1);
  exampleLabels.clear();
  exampleValues.clear();
  for (Column &column : fields) {
    column.words.clear();
    column.starts.resize(1);
  }
  labelCount = 0;
}

void Batch::append(const Example &example) {
  for (const Prediction &prediction : example.predictions) {
    predictionRows.push_back(starts.back() + prediction.position);
    predictionLabels.push_back(prediction.label);
    predictionWeights.push_back(prediction.weight);
    labelCount += prediction.weight;
  }
  predictionStarts.push_back(std::ssize(predictionRows));
  if (example.label)
    exampleLabels.push_back(*example.label);
  if (example.value)
    exampleValues.push_back(*example.value);

  inputIds.insert(inputIds.end(), example.ids.begin(), example.ids.end());
  tokenTypes.insert(tokenTypes.end(), example.types.begin(),
                    example.types.end());
  tokenTypes.resize(inputIds.size());
  rowKeys.resize(inputIds.size());
  starts.push_back(std::ssize(inputIds));
  labels.insert(labels.end(), example.labels.begin(), example.labels.end());
  for (size_t position = example.areLabelsTags ? 0 : 1;
       position < example.labels.size(); ++position)
    labelCount += example.labels[position] != abi::kIgnoredLabel ? 1 : 0;

  targets.insert(targets.end(), example.target.begin(), example.target.end());
  targetRowKeys.resize(targets.size());
  targetStarts.push_back(std::ssize(targets));
  for (int32_t label : example.target)
    labelCount += label != abi::kIgnoredLabel ? 1 : 0;

  size_t field = 0;
  for (std::span rest(example.fields); !rest.empty(); ++field) {
    Column &column =
        field < fields.size() ? fields[field] : fields.emplace_back();
    std::span words = rest.subspan(1, rest.front());
    column.words.insert(column.words.end(), words.begin(), words.end());
    column.starts.push_back(std::ssize(column.words));
    rest = rest.subspan(1 + words.size());
  }
}

void Batch::drawRowKeys(uint64_t seed, int64_t step, int64_t first) {
  Random ofStep = Random(seed, Random::Use::Dropout).split(step);
  for (int64_t example = 0; example < getExamples(); ++example) {
    Random ofExample = ofStep.split(first + example);
    for (int64_t token = starts[example]; token < starts[example + 1]; ++token)
      rowKeys[token] = static_cast<int32_t>(ofExample.next());
    for (int64_t token = targetStarts[example];
         token < targetStarts[example + 1]; ++token)
      targetRowKeys[token] = static_cast<int32_t>(ofExample.next());
  }
}

MicroBatch Batch::takeMicroBatch(int64_t firstExample,
                                 MicroBatchBounds bounds) const {
  MicroBatch part{.firstExample = firstExample};
  for (int64_t example = firstExample; example < getExamples(); ++example) {
    int64_t length = starts[example + 1] - starts[example];
    int64_t predictions =
        predictionStarts[example + 1] - predictionStarts[example];
    int64_t target = targetStarts[example + 1] - targetStarts[example];
    if (part.examples > 0 &&
        (part.examples == bounds.examples ||
         part.tokens + length > bounds.tokens ||
         part.predictions + predictions > bounds.predictions ||
         part.targetTokens + target > bounds.targetTokens))
      break;
    ++part.examples;
    part.tokens += length;
    part.predictions += predictions;
    part.targetTokens += target;
    part.longestTarget = std::max(part.longestTarget, target);
    part.longest = std::max(part.longest, length);
  }
  return part;
}

} // namespace cogway::runtime
