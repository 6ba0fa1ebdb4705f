// How the runtime reports failure.

#ifndef COGWAY_RUNTIME_SUPPORT_ERROR_H
#define COGWAY_RUNTIME_SUPPORT_ERROR_H

#include <fmt/core.h>

#include <functional>
#include <stdexcept>
#include <string_view>
#include <utility>

namespace cogway::runtime {

/// A failure whose message is written for the user. It starts in lower case,
/// or with the place: "train.jsonl:7: ...".
class Error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args &&...args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

/// Fails with "cannot `action` `object`: " and the description of `errno`.
[[noreturn]] void failWithErrno(std::string_view action,
                                std::string_view object);

/// Runs `body`, and puts "`place`: " before the message of any `Error` from it.
template <typename Body>
auto atPlace(std::string_view place, const Body &body) {
  try {
    return body();
  } catch (const Error &error) {
    fail("{}: {}", place, error.what());
  }
}

/// Returns the exit status from `body`. If it throws, prints the message on
/// standard error and returns 1.
int reportErrors(const std::function<int()> &body);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_SUPPORT_ERROR_H
