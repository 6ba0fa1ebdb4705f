// Compiled programs, kept on disk between commands.

#ifndef COGWAY_LIB_DRIVER_CACHE_H
#define COGWAY_LIB_DRIVER_CACHE_H

#include "runtime/Schema/Program_generated.h"

#include <filesystem>
#include <memory>
#include <string_view>

namespace cogway::driver {

/// The place of one program in the cache. The cache only ever saves time: an
/// entry that is missing, damaged or cannot be written is no error.
class CacheEntry {
public:
  /// `inputs` is all that decides the program, apart from the compiler itself.
  explicit CacheEntry(std::string_view inputs);

  /// Null unless the entry is there and intact.
  std::unique_ptr<schema::ProgramT> load() const;
  void store(const schema::ProgramT &program) const;

private:
  std::string computeChecksum(std::string_view program) const;

  /// Empty if there is no cache.
  std::filesystem::path path;
};

} // namespace cogway::driver

#endif // COGWAY_LIB_DRIVER_CACHE_H
