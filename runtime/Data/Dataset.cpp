#include "runtime/Data/Dataset.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Hash.h"
#include "runtime/Support/Text.h"

#include <glob.h>

#include <algorithm>

namespace cogway::runtime {

static std::vector<std::string> expand(const std::string &pattern) {
  // A file named "part[1].txt" means itself.
  if (pattern.find_first_of("*?[") == std::string::npos ||
      std::filesystem::exists(pattern))
    return {pattern};
  glob_t matches{};
  std::unique_ptr<glob_t, void (*)(glob_t *)> owner(&matches, globfree);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): only `~` and locales make it so.
  if (glob(pattern.c_str(), GLOB_NOSORT, nullptr, &matches) != 0)
    fail("no file matches {}", pattern);
  std::vector<std::string> paths(matches.gl_pathv,
                                 matches.gl_pathv + matches.gl_pathc);
  // By bytes, so that the order does not depend on the locale.
  std::ranges::sort(paths);
  return paths;
}

Dataset::Dataset(std::span<const std::string> patterns,
                 const DataRules &rules) {
  Hasher hasher;
  for (const std::string &pattern : patterns) {
    for (const std::string &path : expand(pattern)) {
      MappedFile file(path);
      sources.push_back(openSource(file, rules));
      starts.push_back(size() + sources.back()->size());
      hasher.addField(file.getContents());
    }
  }
  hash = hasher.getHex();

  if (size() == 0)
    fail("{}: the data is empty: it has no examples", formatBriefly(patterns));
  note("Read {} from {}", formatCount(size(), "example"),
       formatBriefly(patterns));
}

void Dataset::appendTo(Batch &batch, int64_t index) const {
  auto start = std::ranges::upper_bound(starts, index) - 1;
  sources[start - starts.begin()]->appendTo(batch, index - *start);
}

} // namespace cogway::runtime
