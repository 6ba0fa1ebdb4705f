// The time and work of each kernel, over the calls that were timed.

#ifndef COGWAY_RUNTIME_EXECUTOR_PROFILE_H
#define COGWAY_RUNTIME_EXECUTOR_PROFILE_H

#include "runtime/Program/Program.h"
#include "runtime/Support/Stopwatch.h"

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace cogway::runtime {

/// The most that a device does in a second.
struct Ceilings {
  double f32Flops = 0, bf16Flops = 0, bytes = 0;
};

/// Sums over a kernel's calls.
struct KernelTotals {
  const schema::Kernel *kernel = nullptr;
  int64_t calls = 0;
  double seconds = 0, flops = 0, bytes = 0;
  /// Independent pieces of work, or 0 where a library shares it out.
  int64_t items = 0;
};

class Profile {
public:
  /// Kernels count their items for a CPU with so many.
  static constexpr int64_t kManyCores = 64;
  /// Only the first steps leave events, so a long run's memory stays flat.
  static constexpr int64_t kTracedSteps = 20;

  /// A kernel's run, or if `kernel` is null, the whole of a step.
  struct Event {
    const schema::Kernel *kernel;
    int64_t step;
    double start, seconds;
  };

  /// The program's bytes must outlive this.
  explicit Profile(const Program &program);

  /// The clock of the events, in seconds.
  double getTime() const { return clock.getSeconds(); }
  void add(const schema::Dispatch &dispatch,
           std::span<const int64_t> dimensions, double start, double seconds,
           int64_t items);
  /// The launches that were added since the last call could have run at once.
  void endWave();
  void endStep(int64_t step, double seconds);

  /// In the order of the program's kernels.
  std::span<const KernelTotals> getKernels() const { return kernels; }
  std::span<const Event> getEvents() const { return events; }
  int64_t getSteps() const { return steps; }
  double getStepSeconds() const { return stepSeconds; }
  /// The time that the waves would take on `kManyCores`, each as fast as this
  /// whole device, if only the number of items held them back.
  double getSpreadSeconds() const { return spreadSeconds; }

private:
  Stopwatch clock;
  std::vector<KernelTotals> kernels;
  std::vector<Event> events;
  int64_t steps = 0;
  double stepSeconds = 0, spreadSeconds = 0;
  /// When each of the many cores would finish its share of the wave so far.
  std::array<double, kManyCores> finishes{};
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_EXECUTOR_PROFILE_H
