// Reading and writing files. Every failure names the file and the cause.

#ifndef COGWAY_RUNTIME_SUPPORT_FILES_H
#define COGWAY_RUNTIME_SUPPORT_FILES_H

#include <sys/types.h>

#include <bit>
#include <cstddef>
#include <cstdint>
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
  /// These leave the file's position alone. The bytes to read must all exist.
  void writeAt(int64_t offset, std::span<const std::byte> bytes);
  void readAt(int64_t offset, std::span<std::byte> bytes) const;
  /// Waits until what was written would survive a power cut.
  void sync();

private:
  std::filesystem::path path;
  int descriptor;
};

/// A regular file, mapped read-only. Copies share the mapping. What has been
/// read counts as resident memory until it is released.
class MappedFile {
public:
  explicit MappedFile(std::filesystem::path path);

  const std::filesystem::path &getPath() const { return path; }
  std::string_view getContents() const { return {start.get(), size}; }

  /// Gives back the memory of `part` of the contents, and of its surroundings.
  /// They can still be read, from the page cache or the disk.
  void release(std::string_view part) const;

  /// Passes `part` of the contents to `consume` in pieces, and releases each.
  /// All but the last have the same size, a power of two.
  void stream(std::string_view part,
              const std::function<void(std::string_view)> &consume) const;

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

  void write(std::string_view bytes);
  /// Replaces the first of the bytes that have been written.
  void rewriteStart(std::string_view bytes) {
    temporary.writeAt(0, std::as_bytes(std::span(bytes)));
  }
  void commit();

  /// Removes the temporary files of writers that were killed. The caller must
  /// be the only one that writes to `folder`.
  static void removeLeftovers(const std::filesystem::path &folder);

private:
  std::filesystem::path path;
  OpenFile temporary;
  /// Written since the disk was last set to work.
  size_t waitingBytes = 0;
};

/// Releases a file's memory behind a reader that moves from its start to its
/// end.
class Trail {
public:
  explicit Trail(const MappedFile &file) : file(file) {}
  Trail(const Trail &) = delete;
  Trail &operator=(const Trail &) = delete;
  ~Trail() { file.release(file.getContents()); }

  /// `rest` is the end of the contents, which is yet to be read.
  void advanceTo(std::string_view rest);

private:
  const MappedFile &file;
  size_t released = 0;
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
/// Creates the folder if need be, and writes each file atomically.
void writeFiles(const std::filesystem::path &folder, const FileSet &files);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_SUPPORT_FILES_H
