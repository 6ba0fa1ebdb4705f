#include "runtime/Memory/Resident.h"

#include "runtime/Memory/Allowances.h"

#include <malloc.h>

#include <algorithm>
#include <fstream>
#include <string>

namespace cogway::runtime {

static int64_t readStatus(std::string_view key) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);)
    if (line.starts_with(key))
      return std::stoll(line.substr(key.size())) * kKiB;
  return 0;
}

int64_t getResidentBytes() { return readStatus("VmRSS:"); }
int64_t getPeakResidentBytes() { return readStatus("VmHWM:"); }

// Other C libraries have neither the habit nor the functions.
#ifdef __GLIBC__
void keepHeapSmall() {
  // Left alone, the threshold rises to the largest block that has been freed.
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  mallopt(M_MMAP_THRESHOLD, 512 * kKiB);
}

void keepFreeMemory(int64_t bytes) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  mallopt(M_TRIM_THRESHOLD, static_cast<int>(bytes));
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  mallopt(M_MMAP_THRESHOLD, static_cast<int>(std::min(bytes / 2, 16 * kMiB)));
}

void releaseFreeMemory() { malloc_trim(0); }
#else
void keepHeapSmall() {}
void keepFreeMemory(int64_t) {}
void releaseFreeMemory() {}
#endif

} // namespace cogway::runtime
