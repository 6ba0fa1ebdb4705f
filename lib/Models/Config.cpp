#include "cogway/Models/Config.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Files.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

using cogway::runtime::fail;
using nlohmann::json;

namespace cogway::models {

/// Parsing needs no stack, but copying, comparing and printing recurse.
static constexpr int kMostNesting = 64;

static bool fitsDepth(const json &value, int depth) {
  return !value.is_structured() ||
         (depth > 0 &&
          std::all_of(value.begin(), value.end(), [&](const json &item) {
            return fitsDepth(item, depth - 1);
          }));
}

/// Enough of `text` for a message.
static std::string abridge(std::string_view text, size_t length) {
  return std::string(text.substr(0, length)) +
         (text.size() > length ? "..." : "");
}

static std::string show(const json &value) { return abridge(value.dump(), 60); }

static json parse(const std::filesystem::path &path, std::string_view text) {
  try {
    return json::parse(text);
  } catch (const json::parse_error &error) {
    // The library's message is "[id] parse error at line L, column C: cause".
    std::string_view cause = error.what();
    cause.remove_prefix(cause.find(": ") + 2);
    fail("{}:{}: invalid JSON: {}", path.native(),
         std::ranges::count(text.substr(0, error.byte - 1), '\n') + 1,
         abridge(cause, 200));
  } catch (const json::out_of_range &) {
    fail("{}: invalid JSON: a number is too large", path.native());
  }
}

Config::Config(const std::filesystem::path &file)
    : Config(file, runtime::MappedFile(file).getContents()) {}

Config::Config(std::filesystem::path file, std::string_view text)
    : path(std::move(file)), root(std::make_unique<json>(parse(path, text))) {
  if (!root->is_object())
    fail("{}: a config must be a JSON object, but this is of type {}",
         path.native(), root->type_name());
  if (!fitsDepth(*root, kMostNesting))
    fail("{}: values are nested more than {} deep", path.native(),
         kMostNesting);
}

Config::Config(const Config &parent, std::string_view name, const json &object)
    : path(parent.path), prefix(fmt::format("{}{}.", parent.prefix, name)),
      root(std::make_unique<json>(object)) {}

Config::~Config() = default;

bool Config::has(std::string_view name) const {
  auto entry = root->find(name);
  return entry != root->end() && !entry->is_null();
}

void Config::reject(std::string_view name, std::string_view cause) const {
  fail("{}: '{}{}' {}", path.native(), prefix, name, cause);
}

template <typename Predicate>
const json *Config::find(Names names, std::string_view expected,
                         const Predicate &isValid) const {
  auto first = root->end();
  for (std::string_view name : names) {
    auto entry = root->find(name);
    if (entry == root->end() || entry->is_null())
      continue;
    if (!isValid(*entry))
      reject(name,
             fmt::format("must be {}, but is {}", expected, show(*entry)));
    if (first == root->end())
      first = entry;
    else if (*first != *entry)
      reject(name, fmt::format("is {}, but '{}' means the same and is {}",
                               show(*entry), first.key(), show(*first)));
  }
  return first == root->end() ? nullptr : &*first;
}

template <typename T>
static T valueOr(const json *value, const T &absent) {
  return value ? value->get<T>() : absent;
}

static auto isIntegerFrom(int64_t least, int64_t most) {
  return [=](const json &value) {
    return value.is_number_integer() &&
           value.get<double>() >= static_cast<double>(least) &&
           value.get<double>() <= static_cast<double>(most);
  };
}

int64_t Config::getCount(Names names, int64_t absent, int64_t most) const {
  return valueOr(find(names, fmt::format("an integer from 1 to {}", most),
                      isIntegerFrom(1, most)),
                 absent);
}

std::optional<int64_t> Config::getIndex(std::string_view name, int64_t absent,
                                        int64_t size) const {
  if (root->contains(name) && !has(name))
    return std::nullopt;
  return valueOr(find({name}, fmt::format("an integer from 0 to {}", size - 1),
                      isIntegerFrom(0, size - 1)),
                 absent);
}

int64_t Config::getToken(std::string_view name, int64_t absent) const {
  json value = root->value(name, json(absent));
  if (value.is_array() && !value.empty())
    value = json(value.front());
  return isIntegerFrom(0, INT32_MAX)(value) ? value.get<int64_t>() : -1;
}

double Config::getScale(Names names, double absent) const {
  auto isValid = [](const json &value) {
    return value.is_number() && value >= 0.0 && value <= 1000.0;
  };
  return valueOr(find(names, "a number from 0 to 1000", isValid), absent);
}

double Config::getPositive(std::string_view name,
                           std::optional<double> absent) const {
  auto isValid = [](const json &value) {
    return value.is_number() && value >= 1e-30 && value <= 1e30;
  };
  if (const json *value = find({name}, "a number from 1e-30 to 1e30", isValid))
    return value->get<double>();
  if (!absent)
    reject(name, "is missing");
  return *absent;
}

double Config::getRate(Names names, double absent) const {
  auto isValid = [](const json &value) {
    return value.is_number() && value >= 0.0 && value < 1.0;
  };
  return valueOr(find(names, "at least 0 and below 1", isValid), absent);
}

bool Config::getFlag(Names names, bool absent) const {
  return valueOr(find(names, "true or false", std::mem_fn(&json::is_boolean)),
                 absent);
}

std::string Config::getString(Names names, std::string_view absent) const {
  return valueOr(find(names, "a string", std::mem_fn(&json::is_string)),
                 std::string(absent));
}

std::vector<std::string> Config::getStrings(Names names) const {
  auto isValid = [](const json &value) {
    return value.is_array() && std::all_of(value.begin(), value.end(),
                                           std::mem_fn(&json::is_string));
  };
  return valueOr(find(names, "a list of strings", isValid),
                 std::vector<std::string>());
}

Config Config::getObject(std::string_view name) const {
  return {*this, name,
          valueOr(find({name}, "an object", std::mem_fn(&json::is_object)),
                  json::object())};
}

bool Config::isEmpty() const { return root->empty(); }

static bool namesEachClass(const json &value) {
  if (!value.is_object())
    return false;
  std::set<std::string> names;
  for (size_t index = 0; index < value.size(); ++index)
    if (auto name = value.find(std::to_string(index));
        name != value.end() && name->is_string())
      names.insert(name->get<std::string>());
  return names.size() == value.size();
}

const json *Config::findClassNames() const {
  return find({"id2label"}, "a map from 0, 1, ... to distinct names",
              namesEachClass);
}

std::vector<std::string> Config::getClasses(int64_t count) const {
  const json *names = findClassNames();
  bool areNamed = names && std::ssize(*names) == count;
  std::vector<std::string> classes;
  classes.reserve(count);
  for (int64_t index = 0; index < count; ++index)
    classes.push_back(areNamed
                          ? names->at(std::to_string(index)).get<std::string>()
                          : fmt::format("LABEL_{}", index));
  return classes;
}

int64_t Config::getClassCount(int64_t most) const {
  const json *names = findClassNames();
  return getCount({"num_labels"}, names ? std::ssize(*names) : 2, most);
}

void Config::refuse(std::string_view name) const {
  auto entry = root->find(name);
  if (entry != root->end() && !entry->empty() && *entry != false)
    reject(name, fmt::format("is {}, which is not supported", show(*entry)));
}

void Config::requireString(std::string_view name, std::string_view only) const {
  if (std::string value = getString({name}, only); value != only)
    reject(name, fmt::format("is '{}', but only '{}' is supported",
                             abridge(value, 60), only));
}

void Config::set(std::string_view name, json value) {
  (*root)[std::string(name)] = std::move(value);
}

void Config::setClasses(const std::vector<std::string> &classes) {
  json names;
  json numbers;
  for (size_t index = 0; index < classes.size(); ++index) {
    names[std::to_string(index)] = classes[index];
    numbers[classes[index]] = index;
  }
  set("id2label", std::move(names));
  set("label2id", std::move(numbers));
  root->erase("num_labels");
}

std::string Config::exportAs(std::string_view modelType,
                             std::string_view architecture) const {
  json exported = *root;
  exported["model_type"] = modelType;
  exported["architectures"] = json::array({architecture});
  // Exported weights are f32, whatever the initial ones were. Releases of
  // transformers differ in which of these keys they read.
  exported["dtype"] = exported["torch_dtype"] = "float32";
  return exported.dump(2) + '\n';
}

} // namespace cogway::models
