// Large blocks of memory, straight from the operating system.

#ifndef COGWAY_RUNTIME_CPU_PAGES_H
#define COGWAY_RUNTIME_CPU_PAGES_H

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace cogway::runtime {

/// Zeroed memory on huge pages, where the system allows them. A page costs
/// nothing until it is first written.
class Pages {
public:
  /// `purpose` is for the error if there is no room: "the arena".
  Pages(int64_t bytes, std::string_view purpose);
  Pages(const Pages &) = delete;
  Pages &operator=(const Pages &) = delete;
  ~Pages();

  std::span<std::byte> getBytes() const { return usable; }

  /// Turns what was written into code that can run and cannot change.
  void makeExecutable();

private:
  std::span<std::byte> mapping;
  std::span<std::byte> usable;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_CPU_PAGES_H
