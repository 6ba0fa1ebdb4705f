#include "runtime/Data/Sampler.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Random.h"
#include "runtime/Support/Text.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace cogway::runtime {

Sampler::Sampler(int64_t examples, const Options &options)
    : options(options),
      stepsPerEpoch(
          (examples + (options.dropLast ? 0 : options.batchSize - 1)) /
          options.batchSize),
      order(examples) {
  if (stepsPerEpoch == 0)
    fail("--drop-last leaves nothing to train on: the data has {}, and a batch "
         "is {}",
         formatCount(examples, "example"), options.batchSize);
}

std::span<const int64_t> Sampler::getExamples(int64_t step) {
  int64_t epoch = (step - 1) / stepsPerEpoch;
  if (epoch != arrangedEpoch)
    arrange(epoch);
  int64_t first = (step - 1) % stepsPerEpoch * options.batchSize;
  return std::span(order).subspan(
      first, std::min(options.batchSize, std::ssize(order) - first));
}

void Sampler::arrange(int64_t epoch) {
  arrangedEpoch = epoch;
  std::iota(order.begin(), order.end(), 0);
  if (!options.shuffleSeed)
    return;
  // Fisher-Yates.
  Random random =
      Random(*options.shuffleSeed, Random::Use::Shuffle).split(epoch);
  for (size_t left = order.size(); left > 1; --left)
    std::swap(order[left - 1], order[random.nextBelow(left)]);
}

} // namespace cogway::runtime
