// Reading and writing files. Every failure names the file and the cause.

#ifndef COGWAY_RUNTIME_SUPPORT_FILES_H
#define COGWAY_RUNTIME_SUPPORT_FILES_H

#include <sys/types.h>

#include <bit>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace cogway::runtime {

static_assert(std::endian::native == std::endian::little,
              "files hold numbers in little-endian order");

/// The bytes of some plain values, as the file classes take them.
template <typename T, size_t Size>
std::string_view asChars(std::span<T, Size> values) {
  return {reinterpret_cast<const char *>(values.data()), values.size_bytes()};
}

/// An open file descriptor.
class OpenFile {
public:
  /// Takes the flags and mode of `open`.
  OpenFile(std::filesystem::path path, int flags, mode_t mode = 0666);
  OpenFile(const OpenFile &) = delete;
  OpenFile &operator=(const OpenFile &) = delete;
  ~OpenFile();

  int getDescriptor() const { return descriptor; }
  const std::filesystem::path &getPath() const { return path; }

  void write(std::string_view bytes);
  /// Waits until what was written would survive a power cut.
  void sync();

private:
  std::filesystem::path path;
  int descriptor;
};

/// A regular file, mapped read-only. Copies share the mapping.
class MappedFile {
public:
  explicit MappedFile(std::filesystem::path path);

  const std::filesystem::path &getPath() const { return path; }
  std::string_view getContents() const { return {start.get(), size}; }

private:
  std::filesystem::path path;
  std::shared_ptr<char> start;
  size_t size = 0;
};

/// Replaces a file all at once. Until `commit`, and after any crash, a reader
/// sees the old contents.
class AtomicFile {
public:
  explicit AtomicFile(std::filesystem::path path, mode_t mode = 0666);
  ~AtomicFile();

  void write(std::string_view bytes) { temporary.write(bytes); }
  void commit();

  /// Removes the temporary files of writers that were killed. The caller must
  /// be the only one that writes to `folder`.
  static void removeLeftovers(const std::filesystem::path &folder);

private:
  std::filesystem::path path;
  OpenFile temporary;
};

/// The contents of some small files, by name.
using FileSet = std::map<std::string, std::string, std::less<>>;

/// Calls `visit` on each line of a text file, without its line end or a
/// byte-order mark. An `Error` from it gains the file's name and the line.
void forEachLine(const MappedFile &file,
                 const std::function<void(std::string_view)> &visit);

/// Creates its parents too. It may exist already.
void createFolder(const std::filesystem::path &path);

void writeFileAtomically(const std::filesystem::path &path,
                         std::string_view contents);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_SUPPORT_FILES_H
