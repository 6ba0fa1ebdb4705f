#include "runtime/Training/Schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace cogway::runtime {

static double getRatio(int64_t part, int64_t whole) {
  return static_cast<double>(part) /
         static_cast<double>(std::max<int64_t>(whole, 1));
}

double LearningRate::at(int64_t position) const {
  if (position < warmupSteps)
    return peak * getRatio(position, warmupSteps);
  if (shape == Schedule::Constant)
    return peak;
  // This decay counts from step 0, so the rate drops when the warm-up ends.
  if (shape == Schedule::ModelGarden)
    return end + (peak - end) * getRatio(totalSteps - position, totalSteps);
  int64_t decaySteps = totalSteps - warmupSteps;
  if (shape == Schedule::Linear)
    return peak * getRatio(totalSteps - position, decaySteps);
  double progress = getRatio(position - warmupSteps, decaySteps);
  return peak * 0.5 * (1 + std::cos(std::numbers::pi * progress));
}

} // namespace cogway::runtime
