// The rows of sparse and distributed tables that a batch reads.

#ifndef COGWAY_RUNTIME_MODEL_LOOKUPS_H
#define COGWAY_RUNTIME_MODEL_LOOKUPS_H

#include "runtime/Executor/Executor.h"
#include "runtime/Support/RowSet.h"

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace cogway::runtime {

struct TableLookups {
  std::string name;
  /// How many the whole table has.
  int64_t rows;
  /// The batch's distinct ids.
  std::vector<int32_t> ids{};
  /// For each lookup of each micro-batch, its id's place among those. Before
  /// `Lookups::pool`, it is the id itself.
  std::vector<int32_t> slots{};
  /// How many of `slots` have gone to the program.
  size_t taken = 0;
};

/// For each batch: `clear`, `add` for each micro-batch, `pool`, and then
/// `takeInput` for each micro-batch in the same order.
class Lookups {
public:
  /// `weights` has the tables that `program` looks up.
  Lookups(const Program &program, const Program &weights);

  std::span<TableLookups> getTables() { return tables; }

  void clear();
  /// Reads the outputs of `entry`. Fails if an id is out of range.
  void add(Executor &executor, std::string_view entry);
  /// All of `sharers` call this together, and get the ids of all.
  void pool(Executor &executor, Group &sharers);

  /// The input of that name, if it is a table's.
  std::optional<std::span<const int32_t>> takeInput(const Executor &executor,
                                                    std::string_view entry,
                                                    std::string_view name);

private:
  void addOthers(std::vector<int32_t> own, Group &sharers);

  std::vector<TableLookups> tables;
  RowSet distinct;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_MODEL_LOOKUPS_H
