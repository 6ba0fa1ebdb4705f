// A Hugging Face `config.json`, read key by key.

#ifndef COGWAY_MODELS_CONFIG_H
#define COGWAY_MODELS_CONFIG_H

#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace cogway::models {

/// A key that is absent or null takes the default that the caller gives. A bad
/// value throws a `runtime::Error` that names the file, the key and the cause.
class Config {
public:
  /// The spellings of one key. Those that the file has must agree.
  using Names = std::initializer_list<std::string_view>;

  explicit Config(const std::filesystem::path &path);
  /// `path` only names `text` in messages.
  Config(std::filesystem::path path, std::string_view text);
  ~Config();

  const std::filesystem::path &getPath() const { return path; }
  /// Gives the folder of the model's weights, if it has one. That may download
  /// them, so it is only for what a config leaves open.
  std::function<std::filesystem::path()> findWeights;

  /// Whether the key is there, and is not null.
  bool has(std::string_view name) const;

  /// An integer from 1 to `most`.
  int64_t getCount(Names names, int64_t absent, int64_t most) const;
  /// An integer from 0 to below `size`. Here null means none, not `absent`.
  std::optional<int64_t> getIndex(std::string_view name, int64_t absent,
                                  int64_t size) const;
  /// The id of a token that only generation needs, or the first of a list of
  /// them. Anything else gives -1.
  int64_t getToken(std::string_view name, int64_t absent) const;
  /// A number from 0 to 1000.
  double getScale(Names names, double absent) const;
  /// A number above 0. Without `absent`, it is required.
  double getPositive(std::string_view name,
                     std::optional<double> absent = {}) const;
  /// A number that is at least 0 and below 1.
  double getRate(Names names, double absent) const;
  bool getFlag(Names names, bool absent) const;
  std::string getString(Names names, std::string_view absent) const;
  std::vector<std::string> getStrings(Names names) const;
  /// The keys of an object. If it is absent, there are none.
  Config getObject(std::string_view name) const;
  bool isEmpty() const;
  /// The names in `id2label`, if there are `count` of them, and otherwise those
  /// that transformers gives to classes with no names.
  std::vector<std::string> getClasses(int64_t count) const;
  /// How many classes `id2label` or `num_labels` gives, up to `most`.
  int64_t getClassCount(int64_t most) const;

  /// Refuses a feature, unless its key is absent, false or empty.
  void refuse(std::string_view name) const;
  /// Refuses any other value than `only`, which is also the default.
  void requireString(std::string_view name, std::string_view only) const;
  /// Fails with "`file`: '`name`' `cause`".
  [[noreturn]] void reject(std::string_view name, std::string_view cause) const;

  void set(std::string_view name, nlohmann::json value);
  void setClasses(const std::vector<std::string> &classes);

  /// The config that describes trained weights. It keeps every other key.
  std::string exportAs(std::string_view modelType,
                       std::string_view architecture) const;

private:
  Config(const Config &parent, std::string_view name,
         const nlohmann::json &object);

  /// The key's value, or null. Fails unless `isValid` holds for it.
  template <typename Predicate>
  const nlohmann::json *find(Names names, std::string_view expected,
                             const Predicate &isValid) const;
  const nlohmann::json *findClassNames() const;

  std::filesystem::path path;
  /// What a key's name starts with in messages.
  std::string prefix;
  std::unique_ptr<nlohmann::json> root;
};

} // namespace cogway::models

#endif // COGWAY_MODELS_CONFIG_H
