#include "runtime/Tokenizer/Components.h"

namespace cogway::runtime {

void forEachStep(const JsonObject &root, std::string_view name,
                 std::string_view listName, const ReadStep &read) {
  if (!root.has(name))
    return;
  // The next step is last. A loop, since a file may nest without end.
  std::vector<JsonObject> pending{root.getObject(name)};
  std::string place = fmt::format("its {}", name);
  while (!pending.empty()) {
    JsonObject step = pending.back();
    pending.pop_back();
    std::string type = atPlace(place, [&] { return step.getString("type"); });
    if (type == "Sequence") {
      std::vector<JsonObject> steps = step.getObjects(listName);
      pending.insert(pending.end(), steps.rbegin(), steps.rend());
    } else if (!atPlace(fmt::format("{} {}", place, type),
                        [&] { return read(type, step); })) {
      fail("{} is {}, which is not supported", place, type);
    }
  }
}

void refuseValue(const JsonObject &object, std::string_view name) {
  fail("\"{}\" is '{}', which is not supported", name, object.getString(name));
}

Metaspace::Metaspace(const JsonObject &step)
    : mark(step.getString("replacement")) {
  if (mark.empty())
    refuseValue(step, "replacement");
  std::string scheme =
      step.has("prepend_scheme") ? step.getString("prepend_scheme") : "always";
  if (scheme == "never" || !step.getBool("add_prefix_space", true))
    prepends = Prepends::Never;
  else if (scheme == "first")
    prepends = Prepends::First;
  else if (scheme != "always")
    refuseValue(step, "prepend_scheme");
}

void appendReplacing(std::string &result, std::string_view text,
                     std::string_view from, std::string_view to) {
  for (size_t place = 0; (place = text.find(from)) != std::string_view::npos;
       text.remove_prefix(place + from.size()))
    result.append(text.substr(0, place)).append(to);
  result += text;
}

} // namespace cogway::runtime
