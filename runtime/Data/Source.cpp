#include "runtime/Data/Source.h"

#include "runtime/Records/RecordFile.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"

#include <array>
#include <string>

using namespace std::string_view_literals;

namespace cogway::runtime {
namespace {

/// A format that would train without complaint, and on nonsense, as plain text.
struct UnsupportedFormat {
  std::string_view description;
  std::string_view extension;
  /// How its files begin, where that is fixed.
  std::string_view magic;
};

constexpr auto kUnsupportedFormats = std::to_array<UnsupportedFormat>({
    {"gzip-compressed data", ".gz", "\x1f\x8b\x08"},
    {"bzip2-compressed data", ".bz2", "BZh91AY&SY"},
    {"xz-compressed data", ".xz", "\xfd\x37zXZ\0"sv},
    {"Zstandard-compressed data", ".zst", "\x28\xb5\x2f\xfd"},
    {"LZ4-compressed data", ".lz4", "\x04\x22\x4d\x18"},
    {"a zip archive", ".zip", "PK\x03\x04"},
    {"a tar archive", ".tar", ""},
    {"Parquet", ".parquet", "PAR1\x15"},
    {"Arrow", ".arrow", "ARROW1\0\0"sv},
    {"a NumPy array", ".npy", "\x93NUMPY"},
    {"CSV", ".csv", ""},
    {"TSV", ".tsv", ""},
    {"TFRecord", ".tfrecord", ""},
    {"TFRecord", ".tfrecords", ""},
    {"TFRecord", ".tf_record", ""},
});

/// How far to look for the first character that is not blank.
constexpr size_t kLongestLead = 4096;

/// Shards and compression add to the name: "a.tfrecord-00003-of-00064.gz".
bool isNamedAsRecords(const std::filesystem::path &path) {
  std::string name = toLower(path.filename().native());
  std::string_view stem = name;
  if (stem.ends_with(".gz"))
    stem.remove_suffix(3);
  stem = stem.substr(0, stem.find_last_not_of("0123456789-_.of") + 1);
  return stem.ends_with(".tfrecord") || stem.ends_with(".tfrecords") ||
         stem.ends_with(".tf_record");
}

/// By its byte-order mark, or by the zeros in its first Latin characters.
bool isUtf16(std::string_view text) {
  auto isZero = [&](size_t index) {
    return index < text.size() && text[index] == 0;
  };
  return text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff") ||
         (isZero(0) == isZero(2) && isZero(1) == isZero(3) &&
          isZero(0) != isZero(1));
}

} // namespace

Lengths Source::measure(int64_t index, Random &random) const {
  Example example = get(index, random);
  return {std::ssize(example.ids), std::ssize(example.target)};
}

Format detectFormat(const MappedFile &file, Task task) {
  std::string extension = toLower(file.getPath().extension().native());
  if (task == Task::Custom && !isUtf16(file.getContents())) {
    std::string_view start = file.getContents().substr(0, kLongestLead);
    if (start.find_first_not_of("\xef\xbb\xbf \t\r\n") != start.find('{'))
      fail("{}: a model that names its own fields reads JSON Lines, with an "
           "object on each line",
           file.getPath().native());
    return Format::JsonLines;
  }
  if (task != Task::CausalLM) {
    if (isNamedAsRecords(file.getPath()) ||
        RecordReader::recognizes(file.getPath())) {
      if (task == Task::Translate)
        fail("{}: TFRecords are read only for BERT's tasks. Convert them to "
             "parallel text, or to JSON Lines",
             file.getPath().native());
      return Format::Records;
    }
    if (isUtf16(file.getContents()))
      fail("{}: the text is UTF-16. Save it as UTF-8", file.getPath().native());
    // The table reader can tell what separates a CSV file's columns.
    if (extension == ".tsv" || extension == ".csv")
      return Format::Table;
  }

  for (const UnsupportedFormat &format : kUnsupportedFormats)
    if (extension == format.extension ||
        (!format.magic.empty() && file.getContents().starts_with(format.magic)))
      fail("{}: {} is not supported yet. Convert it to plain text, or to JSON "
           "Lines with \"input_ids\"",
           file.getPath().native(), format.description);

  if (extension == ".jsonl" || extension == ".json" || extension == ".ndjson")
    return Format::JsonLines;
  return task == Task::Classify ? Format::Table : Format::Text;
}

} // namespace cogway::runtime
