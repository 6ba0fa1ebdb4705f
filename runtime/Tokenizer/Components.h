// Reads a part of `tokenizer.json` that may be a sequence of steps.

#ifndef COGWAY_RUNTIME_TOKENIZER_COMPONENTS_H
#define COGWAY_RUNTIME_TOKENIZER_COMPONENTS_H

#include "runtime/Support/Error.h"
#include "runtime/Support/Json.h"

#include <functional>

namespace cogway::runtime {

/// Reads a step of that type. Returns false if the type is unknown.
using ReadStep = std::function<bool(const std::string &, const JsonObject &)>;

/// Passes each step of `root`'s member `name` to `read`. A sequence has its
/// steps under `listName`. Fails, naming it, on a type that `read` turns down.
void forEachStep(const JsonObject &root, std::string_view name,
                 std::string_view listName, const ReadStep &read);

/// Fails because the member `name` of `object` has a value that is unknown.
[[noreturn]] void refuseValue(const JsonObject &object, std::string_view name);

/// The settings of a `Metaspace`, in either spelling.
struct Metaspace {
  enum class Prepends : uint8_t { Always, First, Never };

  explicit Metaspace(const JsonObject &step);

  /// What a space becomes.
  std::string mark;
  Prepends prepends = Prepends::Always;
};

/// Appends `text`, with `to` in place of each `from`, which is not empty.
void appendReplacing(std::string &result, std::string_view text,
                     std::string_view from, std::string_view to);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TOKENIZER_COMPONENTS_H
