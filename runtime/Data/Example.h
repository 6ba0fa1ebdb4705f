// One example of any task, with no padding.

#ifndef COGWAY_RUNTIME_DATA_EXAMPLE_H
#define COGWAY_RUNTIME_DATA_EXAMPLE_H

#include <compare>
#include <cstdint>
#include <optional>
#include <vector>

namespace cogway::runtime {

/// A position that a masked task scores.
struct Prediction {
  int32_t position;
  /// The token that belongs there.
  int32_t label;
  float weight = 1;

  auto operator<=>(const Prediction &) const = default;
};

/// Each task fills only what it uses.
struct Example {
  /// At least one.
  std::vector<int32_t> ids;
  /// Which sentence each token is in. Empty if all are in the first.
  std::vector<int32_t> types;
  /// For `causal-lm` and `classify-tokens`: one for each token, unshifted.
  std::vector<int32_t> labels;
  /// Whether each token predicts its own label, rather than the next one's.
  bool areLabelsTags = false;
  /// For `translate`, where `ids` is the source: at least one label, each an id
  /// or `kIgnoredLabel`.
  std::vector<int32_t> target;
  /// In order of position.
  std::vector<Prediction> predictions;
  /// Whether its predictions are yet to be drawn, afresh for each epoch.
  bool needsMasking = false;
  /// Its class, or its next-sentence label.
  std::optional<int32_t> label;
  /// For `regress`.
  std::optional<float> value;
  /// For `custom`, where `ids` is one token that stands for the example: for
  /// each field, how many numbers it has, and then their bits.
  std::vector<int32_t> fields;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_DATA_EXAMPLE_H
