#include "runtime/Support/Library.h"

#include "runtime/Support/Error.h"

#include <dlfcn.h>

#include <cstdlib>

// glibc keeps dlerror's message for each thread, and Cogway sets no variable
// once it has threads. NOLINTBEGIN(concurrency-mt-unsafe)

namespace cogway::runtime {

static void *load(const std::string &file) {
  return dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
}

Library::Library(const char *name, const char *variable,
                 std::string_view advice, const std::string &folder) {
  const char *chosen = std::getenv(variable);
  bool isChosen = chosen && *chosen;
  file = isChosen ? chosen : name;
  handle = load(file);
  if (handle)
    return;
  std::string cause = dlerror();
  if (!isChosen && !folder.empty())
    handle = load(folder + "/" + name);
  if (!handle)
    fail("cannot load {} ({}). {}", name, cause, advice);
}

void *Library::getSymbol(const char *symbol) const {
  void *address = dlsym(handle, symbol);
  if (!address)
    fail("{} has no function {}", file, symbol);
  return address;
}

void Library::check(std::string_view function, Status status) const {
  if (status != 0)
    fail("{} failed: {}", function, describe(status));
}

std::string Library::describe(Status status) const {
  return fmt::format("error {}", status);
}

} // namespace cogway::runtime

// NOLINTEND(concurrency-mt-unsafe)
