#include "runtime/Support/Self.h"

#include <dlfcn.h>
#include <link.h>

namespace cogway::runtime {

static constexpr const char *kRunningProgram = "/proc/self/exe";

std::filesystem::path findOwnFile() {
  Dl_info symbol{};
  link_map *object = nullptr;
  dladdr1(reinterpret_cast<void *>(&findOwnFile), &symbol,
          reinterpret_cast<void **>(&object), RTLD_DL_LINKMAP);
  // The loader has no name for the program itself.
  return object && *object->l_name != '\0' ? object->l_name : kRunningProgram;
}

std::filesystem::path findProgramFolder() {
  std::filesystem::path own = findOwnFile();
  return own == kRunningProgram ? read_symlink(own).parent_path()
                                : own.parent_path() / "bin";
}

} // namespace cogway::runtime
