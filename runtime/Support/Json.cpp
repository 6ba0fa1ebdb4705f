#include "runtime/Support/Json.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/PackedFloats.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

using Json = nlohmann::json;

namespace cogway::runtime {

/// The cause in one of the parser's messages, without its code and position.
static std::string_view getCause(std::string_view message) {
  constexpr size_t kLongest = 200;
  size_t prefixEnd = message.find(": ");
  if (prefixEnd == std::string_view::npos)
    prefixEnd = message.find("] ");
  return message.substr(prefixEnd + 2, kLongest);
}

JsonObject JsonObject::parse(std::string_view text) {
  auto value = std::make_shared<Json>();
  try {
    *value = Json::parse(text);
  } catch (const Json::exception &error) {
    fail("invalid JSON: {}", getCause(error.what()));
  }
  if (!value->is_object())
    fail("expected a JSON object, but found {}", value->type_name());
  return JsonObject(std::move(value));
}

bool JsonObject::has(std::string_view name) const {
  auto member = value->find(name);
  return member != value->end() && !member->is_null();
}

bool JsonObject::isString(std::string_view name) const {
  return has(name) && get(name).is_string();
}

bool JsonObject::isNumber(std::string_view name) const {
  return has(name) && get(name).is_number();
}

bool JsonObject::isList(std::string_view name) const {
  return has(name) && get(name).is_array();
}

bool JsonObject::isObject(std::string_view name) const {
  return has(name) && get(name).is_object();
}

std::vector<std::string> JsonObject::getNames() const {
  std::vector<std::string> names;
  for (const auto &member : value->items())
    names.push_back(member.key());
  return names;
}

const Json &JsonObject::get(std::string_view name) const {
  if (!has(name))
    fail("\"{}\" is missing", name);
  return *value->find(name);
}

JsonObject JsonObject::getObject(std::string_view name) const {
  const Json &member = get(name);
  if (!member.is_object())
    fail("\"{}\" must be an object", name);
  return JsonObject({value, &member});
}

std::string JsonObject::getString(std::string_view name) const {
  const Json &member = get(name);
  if (!member.is_string())
    fail("\"{}\" must be a string", name);
  return member.get<std::string>();
}

static std::string spellScalar(const Json &value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

std::string JsonObject::getScalar(std::string_view name) const {
  const Json &member = get(name);
  if (member.is_structured())
    fail("\"{}\" must be one value, but is an {}", name, member.type_name());
  return spellScalar(member);
}

std::vector<std::string> JsonObject::getScalars(std::string_view name) const {
  const Json &list = get(name);
  if (!list.is_array())
    fail("\"{}\" must be a list", name);
  std::vector<std::string> scalars;
  scalars.reserve(list.size());
  for (const Json &item : list) {
    if (item.is_structured() || item.is_null())
      fail("{}[{}] must be a string or a number", name, scalars.size());
    scalars.push_back(spellScalar(item));
  }
  return scalars;
}

std::string JsonObject::getStringAt(std::string_view name, size_t index) const {
  const Json &list = get(name);
  if (!list.is_array() || index >= list.size() || !list[index].is_string())
    fail("{}[{}] must be a string", name, index);
  return list[index].get<std::string>();
}

void JsonObject::forEachStrings(
    std::string_view name,
    const std::function<void(std::span<const std::string_view>)> &visit) const {
  const Json &list = get(name);
  if (!list.is_array())
    fail("\"{}\" must be a list", name);
  std::vector<std::string_view> strings;
  for (const Json &item : list) {
    strings.clear();
    // Iterating over a string yields that string.
    for (const Json &part : item) {
      if (!part.is_string())
        fail("\"{}\" must hold strings, or lists of them", name);
      strings.emplace_back(part.get_ref<const std::string &>());
    }
    visit(strings);
  }
}

void JsonObject::forEachScored(
    std::string_view name,
    const std::function<void(std::string_view, double)> &visit) const {
  for (const Json &item : get(name)) {
    if (!item.is_array() || item.size() != 2 || !item[0].is_string() ||
        !item[1].is_number())
      fail("\"{}\" must be a list of pairs of a string and a number", name);
    visit(item[0].get_ref<const std::string &>(), item[1].get<double>());
  }
}

std::vector<JsonObject> JsonObject::getObjects(std::string_view name) const {
  std::vector<JsonObject> objects;
  if (!has(name))
    return objects;
  const Json &list = get(name);
  if (!list.is_array() ||
      !std::all_of(list.begin(), list.end(), std::mem_fn(&Json::is_object)))
    fail("\"{}\" must be a list of objects", name);
  for (const Json &item : list)
    objects.push_back(JsonObject({value, &item}));
  return objects;
}

bool JsonObject::getBool(std::string_view name, bool fallback) const {
  if (!has(name))
    return fallback;
  if (!get(name).is_boolean())
    fail("\"{}\" must be true or false", name);
  return get(name).get<bool>();
}

double JsonObject::getNumber(std::string_view name) const {
  const Json &member = get(name);
  if (!member.is_number())
    fail("\"{}\" must be a number", name);
  return member.get<double>();
}

static bool isInt64(const Json &value) {
  return value.is_number_unsigned() ? value.get<uint64_t>() <= INT64_MAX
                                    : value.is_number_integer();
}

int64_t JsonObject::getInteger(std::string_view name) const {
  const Json &member = get(name);
  if (!isInt64(member))
    fail("\"{}\" must be an integer", name);
  return member.get<int64_t>();
}

void JsonObject::forEachInteger(
    const std::function<void(std::string_view, int64_t)> &visit) const {
  for (const auto &[name, member] : value->get_ref<const Json::object_t &>()) {
    if (!isInt64(member))
      fail("\"{}\" must be an integer", name);
    visit(name, member.get<int64_t>());
  }
}

std::vector<int64_t> JsonObject::getIntegers(std::string_view name) const {
  const Json &list = get(name);
  if (!list.is_array())
    fail("\"{}\" must be a list of integers", name);
  std::vector<int64_t> integers;
  integers.reserve(list.size());
  for (const Json &item : list) {
    if (!isInt64(item))
      fail("{}[{}] is not a 64-bit integer", name, integers.size());
    integers.push_back(item.get<int64_t>());
  }
  return integers;
}

static void flatten(const Json &value, std::span<const int64_t> shape,
                    std::vector<double> &numbers) {
  if (shape.empty() && value.is_boolean())
    return numbers.push_back(value.get<bool>() ? 1 : 0);
  if (shape.empty() && !value.is_number())
    fail(" must be a number, but is {}", value.type_name());
  if (shape.empty())
    return numbers.push_back(value.get<double>());
  if (shape.front() == 1 && !value.is_array())
    return flatten(value, shape.subspan(1), numbers);
  if (!value.is_array())
    fail(" must be a list, but is {}", value.type_name());
  if (shape.front() != JsonObject::kAnyLength &&
      std::ssize(value) != shape.front())
    fail(" must have a length of {}, but has one of {}", shape.front(),
         value.size());
  for (size_t index = 0; index < value.size(); ++index) {
    try {
      flatten(value[index], shape.subspan(1), numbers);
    } catch (const Error &error) {
      fail("[{}]{}", index, error.what());
    }
  }
}

std::vector<double>
JsonObject::getNumbers(std::string_view name,
                       std::span<const int64_t> shape) const {
  const Json &member = get(name);
  if (isPacked(member)) {
    std::vector<int64_t> given = getPackedShape(member);
    std::vector wanted(shape.begin(), shape.end());
    if (!wanted.empty() && wanted.front() == kAnyLength)
      wanted.front() = given.front();
    if (given != wanted)
      fail("\"{}\" must have the shape [{}], but has [{}]", name,
           fmt::join(wanted, ", "), fmt::join(given, ", "));
    return unpackFloats(member);
  }
  std::vector<double> numbers;
  try {
    flatten(member, shape, numbers);
  } catch (const Error &error) {
    fail("\"{}\"{}", name, error.what());
  }
  return numbers;
}

JsonWriter &JsonWriter::add(std::string_view name, std::string_view text) {
  members += fmt::format("{}{}: {}", members.empty() ? "" : ", ",
                         Json(name).dump(), text);
  return *this;
}

JsonWriter &JsonWriter::addString(std::string_view name,
                                  std::string_view value) {
  return add(name, Json(value).dump());
}

JsonWriter &JsonWriter::addNull(std::string_view name) {
  return add(name, "null");
}

JsonWriter &JsonWriter::addBool(std::string_view name, bool value) {
  return add(name, fmt::to_string(value));
}

JsonWriter &JsonWriter::addInteger(std::string_view name, int64_t value) {
  return add(name, fmt::to_string(value));
}

JsonWriter &JsonWriter::addIntegers(std::string_view name,
                                    std::span<const int64_t> values) {
  return add(name, fmt::format("[{}]", fmt::join(values, ", ")));
}

JsonWriter &JsonWriter::addNumber(std::string_view name, double value) {
  return add(name, Json(value).dump());
}

template <typename Value>
static std::string formatList(std::span<const Value> values) {
  std::string items;
  for (const Value &value : values)
    items += (items.empty() ? "" : ", ") + Json(value).dump();
  return '[' + items + ']';
}

JsonWriter &JsonWriter::addNumbers(std::string_view name,
                                   std::span<const double> values) {
  return add(name, formatList(values));
}

JsonWriter &JsonWriter::addStrings(std::string_view name,
                                   std::span<const std::string> values) {
  return add(name, formatList(values));
}

JsonWriter &JsonWriter::addObject(std::string_view name,
                                  const JsonWriter &value) {
  return add(name, value.getText());
}

std::string replaceMembers(std::string_view text, const JsonWriter &changes) {
  JsonObject::parse(text);
  Json object = Json::parse(text);
  Json replacements = Json::parse(changes.getText());
  for (const auto &[name, value] : replacements.items()) {
    if (value.is_null())
      object.erase(name);
    else
      object[name] = value;
  }
  return object.dump(2) + '\n';
}

} // namespace cogway::runtime
