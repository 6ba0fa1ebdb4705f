#include "runtime/CPU/Host.h"

#include "runtime/Support/Error.h"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

namespace fs = std::filesystem;

namespace cogway::runtime {

/// The folders of this process's cgroups and of their ancestors, whose limits
/// apply too. Version 1 has a tree for each controller; version 2 has one.
static std::vector<fs::path> findCgroups() {
  std::vector<fs::path> folders;
  std::ifstream lines("/proc/self/cgroup");
  for (std::string id, controllers, path;
       std::getline(lines, id, ':') && std::getline(lines, controllers, ':') &&
       std::getline(lines, path);) {
    folders.push_back(fs::path("/sys/fs/cgroup") / controllers);
    for (const fs::path &part : fs::path(path).relative_path())
      folders.push_back(folders.back() / part);
  }
  return folders;
}

/// The number at `index` in a file. Where there is no limit it is not positive,
/// since the file is absent or holds "max" or -1.
static int64_t readLimit(const fs::path &path, int index = 0) {
  std::ifstream file(path);
  int64_t value = 0;
  for (int position = 0; position <= index; ++position)
    if (!(file >> value))
      return 0;
  return value;
}

int getUsableCores() {
  cpu_set_t mask;
  int64_t cores = sched_getaffinity(0, sizeof mask, &mask) == 0
                      ? CPU_COUNT(&mask)
                      : sysconf(_SC_NPROCESSORS_ONLN);
  auto applyQuota = [&](int64_t quota, int64_t period) {
    if (quota > 0 && period > 0)
      cores = std::min(cores, (quota + period - 1) / period);
  };
  for (const fs::path &group : findCgroups()) {
    applyQuota(readLimit(group / "cpu.max"), readLimit(group / "cpu.max", 1));
    applyQuota(readLimit(group / "cpu.cfs_quota_us"),
               readLimit(group / "cpu.cfs_period_us"));
  }
  return static_cast<int>(std::max<int64_t>(cores, 1));
}

int64_t getUsableMemory() {
  int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const fs::path &group : findCgroups())
    for (const char *name : {"memory.max", "memory.limit_in_bytes"})
      if (int64_t limit = readLimit(group / name); limit > 0)
        bytes = std::min(bytes, limit);
  return bytes;
}

#if defined(__x86_64__)
static constexpr std::string_view kArchitecture = "x86_64";

static bool hasFeature(std::string_view name) {
  // The built-in takes only literals.
  const std::array<std::pair<std::string_view, bool>, 4> features{{
      {"x86-64-v2", __builtin_cpu_supports("x86-64-v2")},
      {"x86-64-v3", __builtin_cpu_supports("x86-64-v3")},
      {"x86-64-v4", __builtin_cpu_supports("x86-64-v4")},
      {"avx512bf16", __builtin_cpu_supports("avx512bf16")},
  }};
  return std::ranges::count(features, std::pair(name, true)) != 0;
}
#elif defined(__aarch64__)
static constexpr std::string_view kArchitecture = "aarch64";

/// Kernels use nothing beyond Armv8.0, so any named feature is an unknown one.
static bool hasFeature(std::string_view name) { return false; }
#else
#error "Cogway runs on x86-64 and AArch64"
#endif

void checkCpuSupports(const schema::Executable &executable) {
  constexpr std::string_view kAdvice =
      "Compile it again with a --target that suits this machine";
  std::string_view target = executable.target()->string_view();
  std::string_view architecture = executable.architecture()->string_view();
  if (architecture != kArchitecture)
    fail("this program was compiled for {} ({}), but this CPU is {}. {}",
         target, architecture, kArchitecture, kAdvice);

  std::vector<std::string_view> missing;
  for (const flatbuffers::String *feature : *executable.features())
    if (!hasFeature(feature->string_view()))
      missing.push_back(feature->string_view());
  if (!missing.empty())
    fail("this program was compiled for {}, but this CPU lacks {}. {}", target,
         fmt::join(missing, ", "), kAdvice);
}

} // namespace cogway::runtime
