#include "runtime/CPU/Pages.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"

#include <sys/mman.h>

#include <memory>
#include <string>

namespace cogway::runtime {

static constexpr size_t kHugePage = size_t{2} << 20;

Pages::Pages(int64_t bytes, std::string_view purpose) {
  std::string request = fmt::format("{} for {}", formatBytes(bytes), purpose);
  // Only whole, aligned huge pages can be huge, so leave room at both ends.
  size_t room = bytes + 2 * kHugePage;
  void *start = mmap(nullptr, room, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED)
    failWithErrno("allocate", request);
  mapping = {static_cast<std::byte *>(start), room};
  // Only a hint: a system without transparent huge pages refuses it.
  madvise(start, room, MADV_HUGEPAGE);
  std::align(kHugePage, bytes, start, room);
  usable = {static_cast<std::byte *>(start), static_cast<size_t>(bytes)};
}

Pages::~Pages() { munmap(mapping.data(), mapping.size()); }

void Pages::makeExecutable() {
  auto *code = reinterpret_cast<char *>(usable.data());
  __builtin___clear_cache(code, code + usable.size());
  if (mprotect(mapping.data(), mapping.size(), PROT_READ | PROT_EXEC) != 0)
    failWithErrno("map", "the kernels as executable code");
}

} // namespace cogway::runtime
