// Consecutive launches that touch no common memory. They run as one job, so no
// core waits at the end of one, and a small one runs beside the others.

#ifndef COGWAY_RUNTIME_CPU_WAVE_H
#define COGWAY_RUNTIME_CPU_WAVE_H

#include "runtime/CPU/ThreadPool.h"
#include "runtime/Executor/Device.h"

namespace cogway::runtime {

class Wave {
public:
  /// Whether `launch` may run at the same time as all that are here.
  bool admits(const Launch &launch) const;
  void add(const Launch &launch, abi::Kernel kernel, std::byte *arena);
  void clear();

  /// These last until the wave changes.
  std::span<ThreadPool::Task> getTasks();
  Launch getLaunch(size_t index) const;

private:
  /// It bounds the time that `admits` takes.
  static constexpr size_t kMostLaunches = 32;

  struct Range {
    int64_t begin, end;
  };
  struct Member {
    Launch launch;
    size_t firstBuffer, firstDimension;
  };

  std::vector<Range> reads, writes;
  std::vector<Member> members;
  std::vector<ThreadPool::Task> tasks;
  /// Those of all members, end to end.
  std::vector<void *> buffers;
  std::vector<int64_t> dimensions;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_CPU_WAVE_H
