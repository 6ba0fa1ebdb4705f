#include "runtime/Data/Source.h"

#include "runtime/Support/Error.h"

#include <algorithm>
#include <array>
#include <cctype>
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

} // namespace

std::unique_ptr<Source> openSource(const MappedFile &file,
                                   const DataRules &rules) {
  std::string extension = file.getPath().extension();
  std::ranges::transform(extension, extension.begin(),
                         [](unsigned char c) { return std::tolower(c); });

  for (const UnsupportedFormat &format : kUnsupportedFormats)
    if (extension == format.extension ||
        (!format.magic.empty() && file.getContents().starts_with(format.magic)))
      fail("{}: {} is not supported yet. Convert it to plain text, or to JSON "
           "Lines with \"input_ids\"",
           file.getPath().native(), format.description);

  if (extension == ".jsonl" || extension == ".json" || extension == ".ndjson")
    return openTokenLines(file, rules);
  return openText(file, rules);
}

} // namespace cogway::runtime
