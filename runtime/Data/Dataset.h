// The examples in a list of files, numbered in file order.

#ifndef COGWAY_RUNTIME_DATA_DATASET_H
#define COGWAY_RUNTIME_DATA_DATASET_H

#include "runtime/Data/Source.h"

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace cogway::runtime {

class Dataset {
public:
  /// Reads and checks every file, and reports how many examples there are.
  /// Each of `patterns` is a file or a glob. Fails if there are no examples.
  Dataset(std::span<const std::string> patterns, const DataRules &rules);

  int64_t size() const { return starts.back(); }
  /// Any thread may call this.
  void appendTo(Batch &batch, int64_t index) const;

  /// Identifies the files by their contents, so moving them changes nothing.
  const std::string &getHash() const { return hash; }

private:
  std::vector<std::unique_ptr<Source>> sources;
  /// The number of each source's first example, and then the total.
  std::vector<int64_t> starts{0};
  std::string hash;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_DATA_DATASET_H
