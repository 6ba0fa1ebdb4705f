// The dynamic loss scale of an fp16 run.

#ifndef COGWAY_RUNTIME_LOSSSCALE_LOSSSCALE_H
#define COGWAY_RUNTIME_LOSSSCALE_LOSSSCALE_H

#include <algorithm>
#include <cstdint>

namespace cogway::runtime {

struct LossScale {
  static constexpr double kFloor = 1;

  /// Whether an overflow may still be the scale's fault.
  bool canBackOff() const { return value > kFloor; }

  /// Follows a step. The scale doubles after `window` clean ones in a row.
  void advance(bool overflowed, int64_t window) {
    if (overflowed) {
      value = std::max(value / 2, kFloor);
      cleanSteps = 0;
    } else if (++cleanSteps >= window) {
      value *= 2;
      cleanSteps = 0;
    }
  }

  double value = kFloor;
  int64_t cleanSteps = 0;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_LOSSSCALE_LOSSSCALE_H
