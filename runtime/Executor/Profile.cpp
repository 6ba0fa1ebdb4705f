#include "runtime/Executor/Profile.h"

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
  if (int64_t rounds = (items + kManyCores - 1) / kManyCores)
    totals.spreadSeconds +=
        seconds * static_cast<double>(rounds) / static_cast<double>(items);
  if (const schema::Work *work = totals.kernel->work()) {
    totals.flops +=
        static_cast<double>(evaluateExtent(*work->flops(), dimensions));
    totals.bytes +=
        static_cast<double>(evaluateExtent(*work->bytes(), dimensions));
  }
  if (steps < kTracedSteps)
    events.push_back({totals.kernel, 0, start, seconds});
}

void Profile::endStep(int64_t step, double seconds) {
  if (steps++ < kTracedSteps)
    events.push_back({nullptr, step, getTime() - seconds, seconds});
  stepSeconds += seconds;
}

} // namespace cogway::runtime
