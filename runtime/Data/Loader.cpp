#include "runtime/Data/Loader.h"

namespace cogway::runtime {

Loader::Options Loader::forEvaluation(int64_t batchSize) {
  return {.sampling = {.batchSize = batchSize,
                       .dropLast = false,
                       .shuffleSeed = std::nullopt},
          .shuffleBuffer = 0,
          .random = Random(0, Random::Use::Evaluation)};
}

Loader::Loader(const Dataset &data, const Options &options)
    : data(data), options(options), sampler(data.size(), options.sampling) {}

void Loader::load(int64_t step,
                  const std::function<void(const Example &)> &consume) {
  Sampler::Slice slice = sampler.locate(step);
  if (data.getRecordFiles().empty()) {
    Random ofEpoch = options.random.split(slice.epoch);
    for (int64_t index : sampler.getExamples(step))
      consume(data.get(index, ofEpoch.split(index)));
    return;
  }
  seek(slice);
  for (int64_t count = 0; count < slice.count; ++count)
    consume(parseRecord(stream->take(), data.getRules()));
}

void Loader::seek(const Sampler::Slice &slice) {
  if (!stream || streamEpoch != slice.epoch ||
      stream->getTaken() > slice.first) {
    std::optional<RecordStream::Shuffle> shuffle;
    if (options.sampling.shuffleSeed)
      shuffle = {*options.sampling.shuffleSeed, slice.epoch,
                 options.shuffleBuffer};
    stream.emplace(data.getRecordFiles(), data.size(), shuffle);
    streamEpoch = slice.epoch;
  }
  while (stream->getTaken() < slice.first)
    stream->take();
}

} // namespace cogway::runtime
