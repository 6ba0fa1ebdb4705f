// The smallest language model that uses all of the kernel ABI: the logits are
// `table[token] + bias`, trained by SGD with momentum, with dropout on tokens.

#ifndef COGWAY_TEST_RUNTIME_BIGRAM_H
#define COGWAY_TEST_RUNTIME_BIGRAM_H

#include "test/runtime/ProgramBuilder.h"

#include <cstdint>
#include <functional>

namespace cogway::runtime {

struct Bigram {
  static constexpr int64_t kVocabulary = 16;
  static constexpr int64_t kMaxLength = 8;

  int64_t batchSize = 2;
  int64_t microBatchSize = 2;
  int64_t maxTokens = 16;
  /// Whether per-token inputs are [B, S] rather than [T].
  bool isPadded = false;
  /// Whether there is a `step` rather than `accumulate` and `update`.
  bool hasStep = false;

  ProgramBuilder assemble() const;
  Program build() const { return assemble().build(); }

  /// Called at the start of each update, with the table and its gradient.
  static inline std::function<void(float *table, float *gradient)> onUpdate;
};

} // namespace cogway::runtime

#endif // COGWAY_TEST_RUNTIME_BIGRAM_H
