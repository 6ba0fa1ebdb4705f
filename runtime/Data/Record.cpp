#include "runtime/ABI/Names.h"
#include "runtime/Data/Source.h"
#include "runtime/Records/Features.h"
#include "runtime/Support/Error.h"

#include <algorithm>
#include <cmath>

namespace cogway::runtime {
namespace {

std::vector<int64_t> getColumn(const Features &features, std::string_view name,
                               std::string_view other, size_t length) {
  std::vector<int64_t> values = features.getIntegers(name);
  checkSameLength(name, values.size(), other, length);
  return values;
}

std::vector<Prediction> readPredictions(const Features &features,
                                        Positions real,
                                        const DataRules &rules) {
  constexpr const char *kPositions = "masked_lm_positions";
  constexpr const char *kIds = "masked_lm_ids";
  constexpr const char *kWeights = "masked_lm_weights";
  std::vector<int64_t> positions = features.getIntegers(kPositions);
  std::vector<int64_t> ids =
      getColumn(features, kIds, kPositions, positions.size());
  std::vector<float> weights = features.getFloats(kWeights);
  checkSameLength(kWeights, weights.size(), kPositions, positions.size());

  std::vector<Prediction> predictions;
  for (int64_t index = 0; index < std::ssize(positions); ++index) {
    if (!std::isfinite(weights[index]) || weights[index] < 0)
      fail("{}[{}] is {}, which cannot be a weight", kWeights, index,
           weights[index]);
    if (weights[index] == 0 || ids[index] == abi::kIgnoredLabel)
      continue;
    if (positions[index] < real.begin || positions[index] >= real.end)
      fail("position {} ({}[{}]) is outside the sequence, whose tokens are "
           "from {} to {}",
           positions[index], kPositions, index, real.begin, real.end - 1);
    predictions.push_back({static_cast<int32_t>(positions[index] - real.begin),
                           rules.checkTokenLabel(ids[index], kIds, index),
                           weights[index]});
  }
  std::ranges::sort(predictions);
  return predictions;
}

} // namespace

Example parseRecord(std::string_view record, const DataRules &rules) {
  Features features(record);
  std::vector<int64_t> ids = features.getIntegers("input_ids");
  Positions real = findRealTokens(
      getColumn(features, "input_mask", "input_ids", ids.size()), "input_mask");
  if (real.size() == 0)
    fail("the example has no tokens: its \"input_mask\" has no 1");

  Example example;
  example.ids = rules.takeIds(ids, real);
  if (rules.tokenTypeCount > 0)
    example.types = rules.takeTypes(
        getColumn(features, "segment_ids", "input_ids", ids.size()), real,
        "segment_ids");
  if (isMasked(rules.task)) {
    example.predictions = readPredictions(features, real, rules);
    rules.checkPredictionCount(example);
  }
  if (labelsExamples(rules.task) && !rules.ignoresLabels) {
    const char *name =
        rules.task == Task::Classify ? "label_ids" : "next_sentence_labels";
    std::vector<int64_t> label = features.getIntegers(name);
    if (label.size() != 1)
      fail("\"{}\" has length {}, not 1", name, label.size());
    example.label = rules.checkExampleLabel(label[0], name);
  }
  return example;
}

} // namespace cogway::runtime
