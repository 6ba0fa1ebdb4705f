// One rank's examples of an optimizer step, and their division into
// micro-batches.

#ifndef COGWAY_RUNTIME_DATA_BATCH_H
#define COGWAY_RUNTIME_DATA_BATCH_H

#include "runtime/Data/Example.h"

#include <cstdint>
#include <vector>

namespace cogway::runtime {

/// The most that one call of an entry point can take.
struct MicroBatchBounds {
  int64_t examples;
  int64_t tokens;
  int64_t predictions = INT64_MAX;
  int64_t targetTokens = INT64_MAX;
};

/// Consecutive examples of a batch.
struct MicroBatch {
  int64_t firstExample = 0;
  int64_t examples = 0;
  int64_t tokens = 0;
  /// Tokens in the longest example.
  int64_t longest = 0;
  int64_t predictions = 0;
  int64_t targetTokens = 0;
  int64_t longestTarget = 0;
};

/// Examples end to end, with no padding. Refilling one reuses its memory.
struct Batch {
  /// One of each for every token.
  std::vector<int32_t> inputIds;
  std::vector<int32_t> tokenTypes;
  std::vector<int32_t> rowKeys;
  /// For `causal-lm` and `classify-tokens`, likewise.
  std::vector<int32_t> labels;
  /// Where each example starts, and then where the last one ends.
  std::vector<int64_t> starts{0};
  /// For `translate`: one of each for every token of a target, and where each
  /// target starts.
  std::vector<int32_t> targets;
  std::vector<int32_t> targetRowKeys;
  std::vector<int64_t> targetStarts{0};
  /// For the masked tasks. A row is an index into `inputIds`.
  std::vector<int64_t> predictionRows;
  std::vector<int32_t> predictionLabels;
  std::vector<float> predictionWeights;
  /// Where each example's predictions start, and then where the last one's end.
  std::vector<int64_t> predictionStarts{0};
  /// One for each example, in the tasks that have them.
  std::vector<int32_t> exampleLabels;
  std::vector<float> exampleValues;
  /// For `custom`: the bits of each field's numbers, and where each example's
  /// start. There are none before the first example.
  struct Column {
    std::vector<int32_t> words;
    std::vector<int64_t> starts{0};
  };
  std::vector<Column> fields;
  /// Scored tokens, each counted by its weight. In `causal-lm`, nothing
  /// predicts an example's first label.
  double labelCount = 0;

  int64_t getExamples() const { return std::ssize(starts) - 1; }
  /// Of sources and targets together.
  int64_t getTokens() const { return starts.back() + targetStarts.back(); }

  void clear();
  void append(const Example &example);

  /// Sets the row keys, which no division of the batch can affect. `first` is
  /// the place of this rank's first example in the global batch.
  void drawRowKeys(uint64_t seed, int64_t step, int64_t first = 0);

  /// As many examples from `firstExample` on as fit, and at least one.
  MicroBatch takeMicroBatch(int64_t firstExample,
                            MicroBatchBounds bounds) const;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_DATA_BATCH_H
