#include "runtime/Data/Sampler.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Random.h"
#include "runtime/Support/Text.h"

#include <algorithm>
#include <numeric>

namespace cogway::runtime {

Sampler::Sampler(int64_t examples, const Options &options)
    : options(options), examples(examples),
      stepsPerEpoch(
          (examples + (options.dropLast ? 0 : options.batchSize - 1)) /
          options.batchSize) {
  if (stepsPerEpoch == 0)
    fail("--drop-last leaves nothing to train on: the data has {}, and a batch "
         "is {}",
         formatCount(examples, "example"), options.batchSize);
}

Sampler::Slice Sampler::locate(int64_t step) const {
  int64_t first = (step - 1) % stepsPerEpoch * options.batchSize;
  return {(step - 1) / stepsPerEpoch, first,
          std::min(options.batchSize, examples - first)};
}

std::span<const int64_t> Sampler::getExamples(int64_t step) {
  Slice slice = locate(step);
  if (slice.epoch != arrangedEpoch)
    arrange(slice.epoch);
  return std::span(order).subspan(slice.first, slice.count);
}

void Sampler::arrange(int64_t epoch) {
  arrangedEpoch = epoch;
  order.resize(examples);
  std::iota(order.begin(), order.end(), 0);
  if (options.shuffleSeed)
    Random(*options.shuffleSeed, Random::Use::Shuffle)
        .split(epoch)
        .shuffle(order);
}

} // namespace cogway::runtime
