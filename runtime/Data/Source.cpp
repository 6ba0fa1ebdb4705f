#include "runtime/Data/Source.h"

#include "runtime/Records/RecordFile.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"
#include "runtime/Support/TextReader.h"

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
    {"a spreadsheet's own format", ".xlsx", ""},
    {"a spreadsheet's own format", ".xls", "\xd0\xcf\x11\xe0"},
    {"a spreadsheet's own format", ".ods", ""},
    {"a zip archive", ".zip", "PK\x03\x04"},
    {"a tar archive", ".tar", ""},
    {"Arrow", ".arrow", "ARROW1\0\0"sv},
    {"a NumPy array", ".npy", "\x93NUMPY"},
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

bool isParquet(std::string_view contents) {
  return contents.starts_with("PAR1") && contents.ends_with("PAR1");
}

bool startsAsJson(const MappedFile &file) {
  TextReader text(file);
  std::string_view start = text.peek(kLongestLead);
  return start.find_first_not_of(" \t\r\n") == start.find_first_of("{[");
}

} // namespace

Lengths Source::measure(int64_t index, Random &random) const {
  Example example = get(index, random);
  return {std::ssize(example.ids), std::ssize(example.target)};
}

Format detectFormat(const MappedFile &file, Task task) {
  std::string extension = toLower(file.getPath().extension().native());
  const std::string &path = file.getPath().native();
  if (extension == ".parquet" || isParquet(file.getContents()))
    return Format::Parquet;
  if (task != Task::CausalLM && task != Task::Custom &&
      (isNamedAsRecords(path) || RecordReader::recognizes(path))) {
    if (!isMasked(task) && task != Task::Classify)
      fail("{}: TFRecords are read only for BERT's tasks: masked-lm, "
           "bert-pretrain and classify. Convert them to JSON Lines",
           path);
    return Format::Records;
  }

  for (const UnsupportedFormat &format : kUnsupportedFormats)
    if (extension == format.extension ||
        (!format.magic.empty() && file.getContents().starts_with(format.magic)))
      fail("{}: {} is not supported. Convert it to plain text, CSV, JSON Lines "
           "or Parquet",
           path, format.description);

  if (task == Task::Custom && !startsAsJson(file))
    fail("{}: a model that names its own fields reads JSON Lines, with an "
         "object on each line, or Parquet",
         path);
  if (task == Task::Custom || extension == ".jsonl" || extension == ".json" ||
      extension == ".ndjson")
    return Format::JsonLines;
  // Tagged words in TSV are a line each.
  if (extension == ".csv" ||
      (extension == ".tsv" && task != Task::ClassifyTokens))
    return Format::Table;
  return Format::Text;
}

} // namespace cogway::runtime
