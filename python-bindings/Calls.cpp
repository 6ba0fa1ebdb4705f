#include "python-bindings/Calls.h"

#include "runtime/Command/Mistakes.h"
#include "runtime/Support/Error.h"

#include <unistd.h>

#include <filesystem>

namespace cogway::python {

/// Taking the GIL from a busy thread costs milliseconds, so not too often.
static constexpr double kSecondsBetweenSignalChecks = 0.05;

/// As Python exits, it unwinds the stack of a daemon thread that asks for the
/// GIL. That would release Python's objects without it.
[[noreturn]] static void awaitExit() {
  while (true)
    pause();
}

nb::str toText(std::string_view bytes) {
  PyObject *text = PyUnicode_DecodeUTF8(
      bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "replace");
  if (!text)
    throw nb::python_error();
  return nb::steal<nb::str>(text);
}

void Call::run(const std::function<void()> &body) {
  std::exception_ptr thrown;
  PyThreadState *thread = PyEval_SaveThread();
  try {
    body();
  } catch (const std::exception &) {
    thrown = std::current_exception();
  }
  try {
    PyEval_RestoreThread(thread);
  } catch (...) {
    awaitExit();
  }
  if (raised || thrown)
    std::rethrow_exception(raised ? raised : thrown);
}

bool Call::callBack(const std::function<void()> &body) {
  if (raised)
    return false;
  nb::gil_scoped_acquire gil;
  if (!gil) {
    raised = std::make_exception_ptr(runtime::Interrupted());
    return false;
  }
  try {
    body();
  } catch (const std::exception &) {
    raised = std::current_exception();
  } catch (...) {
    awaitExit();
  }
  return !raised;
}

void Call::takeDiagnostic(std::string_view text) {
  if (isQuiet && !text.starts_with("warning:"))
    return;
  // A call that is stopping still has something to say.
  std::exception_ptr earlier = std::exchange(raised, nullptr);
  callBack([&] {
    nb::object stream = nb::module_::import_("sys").attr("stderr");
    if (stream.is_none())
      return;
    stream.attr("write")(toText(runtime::spellAsKeywords(text)));
    stream.attr("flush")();
  });
  if (earlier)
    raised = earlier;
}

bool Call::wantsToStop() {
  if (sinceAsked.getSeconds() >= kSecondsBetweenSignalChecks) {
    callBack([] {
      if (PyErr_CheckSignals() != 0)
        throw nb::python_error();
    });
    sinceAsked = {};
  }
  return static_cast<bool>(raised);
}

void addErrorType(nb::module_ &module) {
  PyObject *type = PyErr_NewExceptionWithDoc(
      "cogway.Error", "A model, an option, a batch or a file is wrong.",
      PyExc_RuntimeError, nullptr);
  module.attr("Error") = nb::handle(type);
  nb::register_exception_translator(
      [](const std::exception_ptr &thrown, void *type) {
        auto raise = [&](const std::exception &error) {
          PyErr_SetObject(static_cast<PyObject *>(type),
                          toText(runtime::spellAsKeywords(error.what())).ptr());
        };
        try {
          std::rethrow_exception(thrown);
        } catch (const runtime::Error &error) {
          raise(error);
        } catch (const std::filesystem::filesystem_error &error) {
          raise(error);
        }
      },
      type);
}

} // namespace cogway::python
