#include "runtime/Data/Loader.h"

#include "runtime/Support/Error.h"

namespace cogway::runtime {

Loader::Options Loader::forEvaluation(int64_t batchSize, int64_t batchTokens) {
  return {.sampling = {.batchSize = batchSize,
                       .dropLast = false,
                       .shuffleSeed = std::nullopt,
                       .batchTokens = batchTokens},
          .shuffleBuffer = 0,
          .random = Random(0, Random::Use::Evaluation)};
}

void Loader::checkBudget(const Dataset &data, int64_t batchTokens) {
  if (batchTokens > 0 && !data.getRecordFiles().empty())
    fail("{}: TFRecords are streamed, so --batch-tokens cannot measure them "
         "ahead. Use --batch-size alone",
         data.getRecordFiles().front());
}

static Sampler::Measure makeMeasure(const Dataset &data,
                                    const Loader::Options &options) {
  Loader::checkBudget(data, options.sampling.batchTokens);
  return [&data, random = options.random](int64_t epoch, int64_t index) {
    return data.measure(index, random.split(epoch).split(index));
  };
}

Loader::Loader(const Dataset &data, const Options &options)
    : data(data), options(options),
      sampler(data.size(), options.sampling, makeMeasure(data, options)) {}

int64_t Loader::load(int64_t step,
                     const std::function<void(const Example &)> &consume,
                     const Group &group) {
  Sampler::Slice slice = sampler.locate(step);
  Share share = group.getShare(slice.count);
  if (data.getRecordFiles().empty()) {
    Random ofEpoch = options.random.split(slice.epoch);
    for (int64_t index :
         sampler.getExamples(step).subspan(share.first, share.count))
      consume(data.get(index, ofEpoch.split(index)));
    return share.first;
  }
  seek({slice.epoch, slice.first + share.first, share.count});
  for (int64_t count = 0; count < share.count; ++count)
    consume(parseRecord(stream->take(), data.getRules()));
  return share.first;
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
