// A safetensors file whose tensors arrive one at a time.

#ifndef COGWAY_RUNTIME_EAGER_DUMPFILE_H
#define COGWAY_RUNTIME_EAGER_DUMPFILE_H

#include "runtime/Memory/Spool.h"
#include "runtime/Weights/Safetensors.h"

#include <map>
#include <string>
#include <vector>

namespace cogway::runtime {

/// The header comes first and names every tensor, so until `write` their bytes
/// wait in a spool.
class DumpFile {
public:
  /// Starts a tensor. A name that recurs gains `@2`, `@3` and so on.
  void addTensor(TensorInfo tensor, int64_t elementBytes);
  /// Continues the latest tensor.
  void append(std::span<const std::byte> bytes) { spool.append(bytes); }

  /// Creates the file's folder too.
  void write(const std::filesystem::path &path, const Metadata &metadata);

private:
  struct Item {
    TensorInfo tensor;
    int64_t elementBytes, start;
  };

  std::vector<Item> items;
  std::map<std::string, int64_t> counts;
  Spool spool;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_EAGER_DUMPFILE_H
