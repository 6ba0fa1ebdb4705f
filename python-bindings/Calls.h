// Calls from Python into Cogway, which run without the GIL, and calls back.

#ifndef COGWAY_PYTHON_BINDINGS_CALLS_H
#define COGWAY_PYTHON_BINDINGS_CALLS_H

#include "runtime/Support/Caller.h"
#include "runtime/Support/Stopwatch.h"

#include <nanobind/nanobind.h>

#include <functional>

namespace cogway::python {

namespace nb = nanobind;

/// Passes progress to `sys.stderr`, and lets Python's signal handlers run. An
/// exception from any Python code stops the call at its next safe point, and is
/// raised from there.
class Call final : public runtime::Caller {
public:
  /// One that `isQuiet` prints only warnings.
  explicit Call(bool isQuiet) : isQuiet(isQuiet) {}

  /// Runs `body` with the GIL released.
  void run(const std::function<void()> &body);
  /// From within that: runs `body` with the GIL, unless the call is stopping.
  /// Returns whether the call may go on.
  bool callBack(const std::function<void()> &body);

  void takeDiagnostic(std::string_view text) override;
  bool wantsToStop() override;

private:
  bool isQuiet;
  std::exception_ptr raised;
  runtime::Stopwatch sinceAsked;
};

/// Bytes that are not UTF-8, as a path or generated text may have, become
/// U+FFFD.
nb::str toText(std::string_view bytes);

/// Adds the exception `Error`, which every failure of Cogway's becomes.
void addErrorType(nb::module_ &module);

} // namespace cogway::python

#endif // COGWAY_PYTHON_BINDINGS_CALLS_H
