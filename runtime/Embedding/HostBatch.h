// A batch that a program gives column by column.

#ifndef COGWAY_RUNTIME_EMBEDDING_HOSTBATCH_H
#define COGWAY_RUNTIME_EMBEDDING_HOSTBATCH_H

#include <nlohmann/json_fwd.hpp>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace cogway::runtime {

/// Dense and row-major.
struct HostArray {
  std::variant<const int32_t *, const int64_t *, const float *, const double *>
      data;
  std::span<const int64_t> shape;
};

/// It copies the columns into the rows that a file of JSON Lines would have, so
/// that the same code reads and checks both. All columns must have as many
/// examples as the first.
class HostBatch {
public:
  /// The first dimension is the examples. With `lengths` it is all their items
  /// end to end, and each example takes so many.
  void addArray(const std::string &name, const HostArray &array,
                std::optional<std::span<const int64_t>> lengths = {});
  /// `values` has an item for each example.
  void addList(const std::string &name, nlohmann::json &&values);

  const std::vector<std::string> &getNames() const { return names; }
  /// Each is an object.
  std::span<const std::shared_ptr<nlohmann::json>> getRows() { return rows; }

private:
  std::vector<std::string> names;
  std::vector<std::shared_ptr<nlohmann::json>> rows;
};

/// Batches that may be gone through more than once.
class BatchSource {
public:
  virtual ~BatchSource() = default;

  /// How many there are, if that is known beforehand.
  virtual std::optional<int64_t> size() = 0;
  /// Comes before each pass.
  virtual void rewind() = 0;
  /// Nothing at the end of a pass. These two may throw `Interrupted`.
  virtual std::optional<HostBatch> next() = 0;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_EMBEDDING_HOSTBATCH_H
