// Calls into NVIDIA's libraries and MPI, which are found at run time. So Cogway
// builds, and programs that do not use them run, where they are absent.

#ifndef COGWAY_RUNTIME_SUPPORT_LIBRARY_H
#define COGWAY_RUNTIME_SUPPORT_LIBRARY_H

#include <algorithm>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

namespace cogway::runtime {

/// What most of the libraries' functions return: 0, or an error.
using Status = int;

/// A shared library. It stays loaded for good, as it may have started threads.
class Library {
public:
  /// Loads the file that the environment variable `variable` names, or else
  /// `name` from the usual places or from `folder`. If it cannot, `advice` ends
  /// the message.
  Library(const char *name, const char *variable, std::string_view advice,
          const std::string &folder = "");
  Library(const Library &) = delete;
  Library &operator=(const Library &) = delete;
  virtual ~Library() = default;

  /// Fails if there is no such symbol.
  void *getSymbol(const char *symbol) const;

  /// Unless `status` is 0, fails with the function's name and the error's.
  void check(std::string_view function, Status status) const;

  virtual std::string describe(Status status) const;

private:
  std::string file;
  void *handle;
};

/// A string that can be a template argument.
template <size_t Size>
struct Symbol {
  constexpr Symbol(const char (&literal)[Size]) {
    std::copy_n(literal, Size, text);
  }
  char text[Size]{};
};

/// One of a library's functions. `Name` has the suffix, such as `_v2`, that
/// NVIDIA's header would add: without it, the symbol is an older function.
template <Symbol Name, typename Signature>
class Function;

template <Symbol Name, typename Result, typename... Parameters>
class Function<Name, Result(Parameters...)> {
public:
  using Pointer = Result (*)(Parameters...);
  static constexpr std::string_view kName = Name.text;

  explicit Function(const Library *library)
      : library(*library),
        unchecked(reinterpret_cast<Pointer>(library->getSymbol(Name.text))) {}

  void operator()(Parameters... arguments) const {
    check(unchecked(arguments...));
  }

  /// For a caller that has dealt with some results of `unchecked` itself.
  void check(Status status) const { library.check(kName, status); }

  const Library &library;
  const Pointer unchecked;
};

/// A handle, with the function that destroys it. That function's status is
/// dropped: it can only repeat an error that is being reported.
template <typename T>
using Owned = std::unique_ptr<T, Status (*)(T *)>;

/// Calls a function whose first parameter receives a new handle.
template <Symbol Create, Symbol Destroy, typename T, typename... Parameters,
          typename... Arguments>
Owned<T> makeOwned(const Function<Create, Status(T **, Parameters...)> &create,
                   const Function<Destroy, Status(T *)> &destroy,
                   Arguments... arguments) {
  T *handle = nullptr;
  create(&handle, arguments...);
  return {handle, destroy.unchecked};
}

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_SUPPORT_LIBRARY_H
