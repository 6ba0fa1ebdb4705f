#include "runtime/Executor/Profile.h"

#include <algorithm>
#include <functional>

namespace cogway::runtime {

Profile::Profile(const Program &program) {
  for (const schema::Kernel *kernel : *program->executable()->kernels())
    kernels.push_back({.kernel = kernel});
}

void Profile::add(const schema::Dispatch &dispatch,
                  std::span<const int64_t> dimensions, double start,
                  double seconds, int64_t items) {
  KernelTotals &totals = kernels[dispatch.kernel()];
  ++totals.calls;
  totals.seconds += seconds;
  totals.items += items;
  // Beyond a few rounds, taking items several at a time changes little.
  int64_t pieces = std::min(items, 16 * kManyCores);
  for (int64_t piece = 0; piece < pieces; ++piece) {
    std::ranges::pop_heap(finishes, std::greater());
    finishes.back() += seconds / static_cast<double>(pieces);
    std::ranges::push_heap(finishes, std::greater());
  }
  if (const schema::Work *work = totals.kernel->work()) {
    totals.flops +=
        static_cast<double>(evaluateExtent(*work->flops(), dimensions));
    totals.bytes +=
        static_cast<double>(evaluateExtent(*work->bytes(), dimensions));
  }
  if (steps < kTracedSteps)
    events.push_back({totals.kernel, 0, start, seconds});
}

void Profile::endWave() {
  spreadSeconds += std::ranges::max(finishes);
  finishes.fill(0);
}

void Profile::endStep(int64_t step, double seconds) {
  if (steps++ < kTracedSteps)
    events.push_back({nullptr, step, getTime() - seconds, seconds});
  stepSeconds += seconds;
}

} // namespace cogway::runtime
