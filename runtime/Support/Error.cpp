#include "runtime/Support/Error.h"

#include <cerrno>
#include <cstdio>
#include <new>
#include <system_error>

namespace cogway::runtime {

void failWithErrno(std::string_view action, std::string_view object) {
  fail("cannot {} {}: {}", action, object,
       std::generic_category().message(errno));
}

int reportErrors(const std::function<int()> &body) {
  try {
    return body();
  } catch (const std::bad_alloc &) {
    std::fputs("error: out of memory\n", stderr);
  } catch (const std::exception &error) {
    std::fprintf(stderr, "error: %s\n", error.what());
  }
  return 1;
}

} // namespace cogway::runtime
