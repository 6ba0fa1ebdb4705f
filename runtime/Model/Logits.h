// A classifier's or a regression's output for a batch.

#ifndef COGWAY_RUNTIME_MODEL_LOGITS_H
#define COGWAY_RUNTIME_MODEL_LOGITS_H

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace cogway::runtime {

/// A row for each example, or in `classify-tokens` for each token.
struct Logits {
  std::span<const float> getRow(int64_t row) const {
    return std::span(values).subspan(row * width, width);
  }
  /// Of equal ones, the first.
  int32_t findTop(int64_t row) const {
    std::span<const float> scores = getRow(row);
    return static_cast<int32_t>(std::ranges::max_element(scores) -
                                scores.begin());
  }

  std::vector<float> values;
  int64_t width = 0;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_MODEL_LOGITS_H
