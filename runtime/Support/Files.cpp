#include "runtime/Support/Files.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/TextReader.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <utility>

namespace fs = std::filesystem;

namespace cogway::runtime {

OpenFile::OpenFile(fs::path path, int flags, mode_t mode)
    : path(std::move(path)),
      descriptor(open(this->path.c_str(), flags | O_CLOEXEC, mode)) {
  if (descriptor < 0)
    failWithErrno(flags & O_CREAT ? "create" : "open", this->path.native());
}

OpenFile::~OpenFile() { close(descriptor); }

void OpenFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written >= 0)
      bytes.remove_prefix(written);
    else if (errno != EINTR)
      failWithErrno("write", path.native());
  }
}

void OpenFile::writeAt(int64_t offset, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    ssize_t written = pwrite(descriptor, bytes.data(), bytes.size(), offset);
    if (written >= 0) {
      bytes = bytes.subspan(written);
      offset += written;
    } else if (errno != EINTR) {
      failWithErrno("write", path.native());
    }
  }
}

void OpenFile::readAt(int64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    ssize_t count = pread(descriptor, bytes.data(), bytes.size(), offset);
    if (count > 0) {
      bytes = bytes.subspan(count);
      offset += count;
    } else if (count == 0) {
      fail("cannot read {}: it has become shorter", path.native());
    } else if (errno != EINTR) {
      failWithErrno("read", path.native());
    }
  }
}

void OpenFile::sync() {
  // EINVAL comes from file systems that have no such operation.
  if (fsync(descriptor) != 0 && errno != EINVAL)
    failWithErrno("write", path.native());
}

MappedFile::MappedFile(fs::path path) : path(std::move(path)) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  OpenFile file(this->path, O_RDONLY | O_NONBLOCK);
  const std::string &name = this->path.native();
  struct stat status{};
  if (fstat(file.getDescriptor(), &status) != 0)
    failWithErrno("read", name);
  if (!S_ISREG(status.st_mode))
    fail("cannot read {}: it is {}", name,
         S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
  size = status.st_size;
  if (size == 0)
    return;
  void *address =
      mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.getDescriptor(), 0);
  if (address == MAP_FAILED)
    failWithErrno("read", name);
  start.reset(static_cast<char *>(address),
              [length = size](char *mapping) { munmap(mapping, length); });
}

/// A page fault maps the cached pages around it too, up to one huge page.
static constexpr size_t kFaultBytes = size_t{2} << 20;

void MappedFile::release(std::string_view part) const {
  if (part.empty())
    return;
  size_t offset = part.data() - start.get();
  size_t first = std::max(offset / kFaultBytes, size_t{1}) - 1;
  size_t end = std::min(size, offset + part.size() + kFaultBytes);
  // It fails only for locked pages, which their owner wants resident.
  madvise(start.get() + first * kFaultBytes, end - first * kFaultBytes,
          MADV_DONTNEED);
}

void MappedFile::stream(
    std::string_view part,
    const std::function<void(std::string_view)> &consume) const {
  for (size_t offset = 0; offset < part.size(); offset += kFaultBytes) {
    std::string_view piece = part.substr(offset, kFaultBytes);
    consume(piece);
    release(piece);
  }
}

void Trail::advanceTo(std::string_view rest) {
  size_t read = file.getContents().size() - rest.size();
  if (read - released < kFaultBytes)
    return;
  file.release(file.getContents().substr(released, read - released));
  released = read;
}

static constexpr std::string_view kTemporaryExtension = ".cogway-partial";

static fs::path getFolder(const fs::path &path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

/// A name beside `path`, since a rename cannot cross file systems.
static fs::path chooseTemporaryPath(const fs::path &path) {
  if (fs::exists(path) && !fs::is_regular_file(path))
    fail("cannot write {}: it is not a regular file", path.native());
  if (!fs::is_directory(getFolder(path)))
    fail("cannot write {}: its folder does not exist", path.native());
  return getFolder(path) / fmt::format(".{}.{}{}", path.filename().native(),
                                       getpid(), kTemporaryExtension);
}

AtomicFile::AtomicFile(fs::path path, mode_t mode)
    : path(std::move(path)),
      temporary(chooseTemporaryPath(this->path),
                O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, mode) {}

AtomicFile::~AtomicFile() { unlink(temporary.getPath().c_str()); }

void AtomicFile::write(std::string_view bytes) {
  constexpr size_t kMostWaitingBytes = size_t{16} << 20;
  temporary.write(bytes);
  waitingBytes += bytes.size();
  if (waitingBytes < kMostWaitingBytes)
    return;
  // A hint. The disk starts on what is new, so `commit` has little to wait for,
  // and the pages that it has finished are used again for what comes next.
  posix_fadvise(temporary.getDescriptor(), 0, 0, POSIX_FADV_DONTNEED);
  waitingBytes = 0;
}

void AtomicFile::commit() {
  temporary.sync();
  if (std::rename(temporary.getPath().c_str(), path.c_str()) != 0)
    failWithErrno("write", path.native());
  OpenFile(getFolder(path), O_RDONLY | O_DIRECTORY).sync();
}

void AtomicFile::removeLeftovers(const fs::path &folder) {
  for (const fs::directory_entry &entry : fs::directory_iterator(folder))
    if (entry.path().extension() == kTemporaryExtension)
      fs::remove(entry);
}

void forEachLine(const MappedFile &file,
                 const std::function<void(std::string_view)> &visit) {
  TextReader lines(file);
  for (int64_t number = 1; auto line = lines.readLine(); ++number)
    atPlace(fmt::format("{}:{}", file.getPath().native(), number),
            [&] { visit(*line); });
}

void createFolder(const fs::path &path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error)
    fail("cannot create the folder {}: {}", path.native(), error.message());
}

void writeFiles(const std::filesystem::path &folder, const FileSet &files) {
  createFolder(folder);
  AtomicFile::removeLeftovers(folder);
  for (const auto &[name, contents] : files)
    writeFileAtomically(folder / name, contents);
}

void writeFileAtomically(const fs::path &path, std::string_view contents) {
  AtomicFile file(path);
  file.write(contents);
  file.commit();
}

} // namespace cogway::runtime
