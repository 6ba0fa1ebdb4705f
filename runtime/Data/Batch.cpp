#include "runtime/Data/Batch.h"

#include "runtime/Support/Random.h"

namespace cogway::runtime {

void Batch::clear() {
  inputIds.clear();
  labels.clear();
  rowKeys.clear();
  starts.resize(1);
  labelCount = 0;
}

void Batch::drawRowKeys(uint64_t seed, int64_t step) {
  Random ofStep = Random(seed, Random::Use::Dropout).split(step);
  for (int64_t example = 0; example < getExamples(); ++example) {
    Random ofExample = ofStep.split(example);
    for (int64_t token = starts[example]; token < starts[example + 1]; ++token)
      rowKeys[token] = static_cast<int32_t>(ofExample.next());
  }
}

MicroBatch Batch::takeMicroBatch(int64_t firstExample,
                                 MicroBatchBounds bounds) const {
  MicroBatch part{.firstExample = firstExample};
  for (int64_t example = firstExample; example < getExamples(); ++example) {
    int64_t length = starts[example + 1] - starts[example];
    if (part.examples > 0 && (part.examples == bounds.examples ||
                              part.tokens + length > bounds.tokens))
      break;
    ++part.examples;
    part.tokens += length;
    part.longest = std::max(part.longest, length);
  }
  return part;
}

} // namespace cogway::runtime
