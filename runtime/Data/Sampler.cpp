#include "runtime/Data/Sampler.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Random.h"
#include "runtime/Support/Text.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace cogway::runtime {

/// Arranging so many takes about 4 MiB, and a few nanoseconds for each example
/// in the data.
static constexpr int64_t kExamplesAtOnce = 1 << 16;

Sampler::Sampler(int64_t examples, const Options &options, Measure measure)
    : options(options), measure(std::move(measure)), examples(examples) {
  if (options.batchTokens > 0) {
    findEpoch(1);
    return;
  }
  stepsPerEpoch = (examples + (options.dropLast ? 0 : options.batchSize - 1)) /
                  options.batchSize;
  if (stepsPerEpoch == 0)
    fail("--drop-last leaves nothing to train on: the data has {}, and a batch "
         "is {}",
         formatCount(examples, "example"), options.batchSize);
}

Sampler::Epoch Sampler::findEpoch(int64_t step) const {
  if (options.batchTokens == 0) {
    int64_t number = (step - 1) / stepsPerEpoch;
    return {number, number * stepsPerEpoch + 1, stepsPerEpoch};
  }
  std::scoped_lock lock(mutex);
  while (stepsBefore.back() < step)
    countNextEpoch();
  auto next = std::ranges::lower_bound(stepsBefore, step);
  return {next - stepsBefore.begin() - 1, next[-1] + 1, next[0] - next[-1]};
}

int64_t Sampler::countSteps(double epochs) const {
  auto scale = [](double share, int64_t steps) {
    return std::llround(std::ceil(share * static_cast<double>(steps)));
  };
  if (options.batchTokens == 0)
    return scale(epochs, stepsPerEpoch);
  Epoch last = findEpoch(1);
  while (static_cast<double>(last.number + 1) < epochs)
    last = findEpoch(last.firstStep + last.steps);
  return last.firstStep - 1 +
         scale(epochs - static_cast<double>(last.number), last.steps);
}

void Sampler::countNextEpoch() const {
  Window own;
  Slice slice{std::ssize(stepsBefore) - 1, 0, 0};
  int64_t steps = 0;
  while ((slice = fillNext(own, slice)).count > 0)
    ++steps;
  if (steps == 0)
    fail("--drop-last leaves nothing to train on: the data has {}, too few to "
         "fill a batch of {} tokens",
         formatCount(examples, "example"), options.batchTokens);
  stepsBefore.push_back(stepsBefore.back() + steps);
}

Sampler::Slice Sampler::fillNext(Window &through, const Slice &previous) const {
  Slice slice{previous.epoch, previous.first + previous.count, 0};
  Lengths total{};
  auto getFill = [&] { return std::max(total.source, total.target); };
  for (; slice.count < options.batchSize && getFill() < options.batchTokens;
       ++slice.count) {
    int64_t place = slice.first + slice.count;
    if (place == examples)
      return {slice.epoch, slice.first, options.dropLast ? 0 : slice.count};
    Lengths next =
        measure(slice.epoch, look(through, {slice.epoch, place, 1}).front());
    total = {total.source + next.source, total.target + next.target};
    if (getFill() > options.batchTokens && slice.count > 0)
      break;
  }
  return slice;
}

Sampler::Slice Sampler::locate(int64_t step) {
  Epoch epoch = findEpoch(step);
  if (options.batchTokens == 0) {
    int64_t first = (step - epoch.firstStep) * options.batchSize;
    return {epoch.number, first, std::min(options.batchSize, examples - first)};
  }
  if (latestStep < epoch.firstStep || latestStep > step) {
    latestStep = epoch.firstStep - 1;
    latest = {epoch.number, 0, 0};
  }
  for (; latestStep < step; ++latestStep)
    latest = fillNext(window, latest);
  return latest;
}

std::span<const int64_t> Sampler::getExamples(int64_t step) {
  return look(window, locate(step));
}

std::span<const int64_t> Sampler::look(Window &through,
                                       const Slice &slice) const {
  auto &[order, place] = through;
  if (slice.epoch != place.epoch || slice.first < place.first ||
      slice.first + slice.count > place.first + place.count) {
    place = slice;
    place.count = std::min(std::max(slice.count, kExamplesAtOnce),
                           examples - slice.first);
    if (options.shuffleSeed) {
      order = Random(*options.shuffleSeed, Random::Use::Shuffle)
                  .split(slice.epoch)
                  .getShuffledPart(examples, place.first, place.count);
    } else {
      order.resize(place.count);
      std::iota(order.begin(), order.end(), place.first);
    }
  }
  return std::span(order).subspan(slice.first - place.first, slice.count);
}

} // namespace cogway::runtime
