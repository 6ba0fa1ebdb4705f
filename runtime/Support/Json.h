// The little JSON that the runtime needs. Only Json.cpp includes the parser,
// which is slow to compile.

#ifndef COGWAY_RUNTIME_SUPPORT_JSON_H
#define COGWAY_RUNTIME_SUPPORT_JSON_H

#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace cogway::runtime {

/// A parsed object. Getters fail if the member is absent or has another type.
class JsonObject {
public:
  /// Fails unless `text` is exactly one JSON object.
  static JsonObject parse(std::string_view text);
  /// `value` must be an object.
  explicit JsonObject(std::shared_ptr<const nlohmann::json> value)
      : value(std::move(value)) {}

  /// Whether the member is present and not `null`.
  bool has(std::string_view name) const;
  bool isString(std::string_view name) const;
  bool isNumber(std::string_view name) const;
  bool isList(std::string_view name) const;
  bool isObject(std::string_view name) const;
  /// In sorted order.
  std::vector<std::string> getNames() const;

  JsonObject getObject(std::string_view name) const;
  std::string getString(std::string_view name) const;
  /// A string as it is, or a number or a truth value as JSON spells it.
  std::string getScalar(std::string_view name) const;
  std::vector<std::string> getScalars(std::string_view name) const;
  /// An item of a list whose other items may have any type.
  std::string getStringAt(std::string_view name, size_t index) const;
  /// Visits each item of a list: a list of strings, or one string alone.
  void
  forEachStrings(std::string_view name,
                 const std::function<void(std::span<const std::string_view>)>
                     &visit) const;
  /// Visits each item of a list of pairs, such as `[["a", 0.5], ["b", 1]]`.
  void forEachScored(
      std::string_view name,
      const std::function<void(std::string_view, double)> &visit) const;
  /// Visits each member, all of which must be integers.
  void forEachInteger(
      const std::function<void(std::string_view, int64_t)> &visit) const;
  /// None if the member is absent.
  std::vector<JsonObject> getObjects(std::string_view name) const;
  /// `fallback` if the member is absent.
  bool getBool(std::string_view name, bool fallback) const;
  double getNumber(std::string_view name) const;
  int64_t getInteger(std::string_view name) const;
  std::vector<int64_t> getIntegers(std::string_view name) const;
  /// The numbers of nested lists of that shape, whose first size may be
  /// `kAnyLength`. A list of one may be its item. True and false are 1 and 0.
  static constexpr int64_t kAnyLength = -1;
  std::vector<double> getNumbers(std::string_view name,
                                 std::span<const int64_t> shape) const;

private:
  const nlohmann::json &get(std::string_view name) const;

  std::shared_ptr<const nlohmann::json> value;
};

/// Builds one object, on one line, with its members in the order given.
class JsonWriter {
public:
  JsonWriter &addString(std::string_view name, std::string_view value);
  JsonWriter &addNull(std::string_view name);
  JsonWriter &addBool(std::string_view name, bool value);
  JsonWriter &addInteger(std::string_view name, int64_t value);
  JsonWriter &addIntegers(std::string_view name,
                          std::span<const int64_t> values);
  /// Writes `null` for a number that is not finite, which JSON cannot hold.
  JsonWriter &addNumber(std::string_view name, double value);
  JsonWriter &addNumbers(std::string_view name, std::span<const double> values);
  JsonWriter &addStrings(std::string_view name,
                         std::span<const std::string> values);
  JsonWriter &addObject(std::string_view name, const JsonWriter &value);

  std::string getText() const { return '{' + members + '}'; }
  std::string getLine() const { return getText() + '\n'; }

private:
  JsonWriter &add(std::string_view name, std::string_view text);

  std::string members;
};

/// The object `text` with the members of `changes` in place of its own. A
/// `null` removes a member.
std::string replaceMembers(std::string_view text, const JsonWriter &changes);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_SUPPORT_JSON_H
