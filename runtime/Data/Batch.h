// The examples of one optimizer step, and its division into micro-batches.

#ifndef COGWAY_RUNTIME_DATA_BATCH_H
#define COGWAY_RUNTIME_DATA_BATCH_H

#include "runtime/ABI/Names.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace cogway::runtime {

/// The most that one call of an entry point can take.
struct MicroBatchBounds {
  int64_t examples;
  int64_t tokens;
};

/// Consecutive examples of a batch.
struct MicroBatch {
  int64_t firstExample = 0;
  int64_t examples = 0;
  int64_t tokens = 0;
  /// Tokens in the longest example.
  int64_t longest = 0;
};

/// Examples end to end, with no padding. Refilling one reuses its memory.
struct Batch {
  /// One of each for every token.
  std::vector<int32_t> inputIds;
  std::vector<int32_t> labels;
  std::vector<int32_t> rowKeys;
  /// Where each example starts, and then where the last one ends.
  std::vector<int64_t> starts{0};
  /// Scored labels. Nothing predicts an example's first label.
  int64_t labelCount = 0;

  int64_t getExamples() const { return std::ssize(starts) - 1; }
  int64_t getTokens() const { return starts.back(); }

  void clear();

  /// Adds an example, which has at least one token and a label for each.
  template <typename Token>
  void append(std::span<const Token> ids, std::span<const Token> idLabels) {
    inputIds.insert(inputIds.end(), ids.begin(), ids.end());
    labels.insert(labels.end(), idLabels.begin(), idLabels.end());
    rowKeys.resize(inputIds.size());
    starts.push_back(std::ssize(inputIds));
    labelCount += std::count_if(
        labels.end() - std::ssize(ids) + 1, labels.end(),
        [](int32_t label) { return label != abi::kIgnoredLabel; });
  }

  /// Sets `rowKeys`, which no later division of the batch can then affect.
  void drawRowKeys(uint64_t seed, int64_t step);

  /// As many examples from `firstExample` on as fit, and at least one.
  MicroBatch takeMicroBatch(int64_t firstExample,
                            MicroBatchBounds bounds) const;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_DATA_BATCH_H
