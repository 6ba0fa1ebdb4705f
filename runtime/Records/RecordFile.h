// The TFRecord container, which holds training examples and TensorBoard events.
// A record is its length, a checksum of that, its bytes and their checksum.

#ifndef COGWAY_RUNTIME_RECORDS_RECORDFILE_H
#define COGWAY_RUNTIME_RECORDS_RECORDFILE_H

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

struct gzFile_s; // NOLINT(readability-identifier-naming)

namespace cogway::runtime {

/// Reads the records of a file, plain or gzip-compressed, from first to last.
class RecordReader {
public:
  explicit RecordReader(std::filesystem::path path);

  /// Whether the file starts with a length and that length's checksum.
  static bool recognizes(const std::filesystem::path &path);

  /// Returns false at the end. Fails, naming the record, if it is damaged.
  bool read(std::string &record);

  /// "train.tfrecord: record 7", counted from 1, for the one last read.
  std::string getPlace() const;

private:
  /// Returns fewer than `count` only at the end of the file.
  size_t readBytes(void *bytes, size_t count);

  std::filesystem::path path;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s *)> file;
  int64_t number = 0;
};

/// The bytes that stand for `record` in a file.
std::string frameRecord(std::string_view record);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_RECORDS_RECORDFILE_H
