// Prints a Parquet file as JSON Lines, for a trainer to read. It is the only
// part of Cogway that uses Arrow.

#include <arrow/array.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/util/float16.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <span>
#include <stdexcept>
#include <string>

namespace {

constexpr const char *kUsage =
    R"(Usage: cogway-parquet FILE [COLUMN...]   Prints each row as a JSON object
       cogway-parquet --describe FILE    Prints the columns' names
)";

/// Few, since a row may be a whole document.
constexpr int64_t kRowsAtOnce = 128;

void check(const arrow::Status &status) {
  if (!status.ok())
    throw std::runtime_error(status.message());
}

template <typename T>
T take(arrow::Result<T> result) {
  check(result.status());
  return std::move(result).ValueUnsafe();
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() ||
      std::fflush(stdout) != 0)
    throw std::runtime_error("its rows cannot be written");
}

void addString(std::string &json, std::string_view text) {
  json += '"';
  for (char byte : text) {
    if (static_cast<uint8_t>(byte) < ' ') {
      json += byte < 16 ? "\\u000" : "\\u001";
      json += "0123456789abcdef"[byte % 16];
      continue;
    }
    if (byte == '"' || byte == '\\')
      json += '\\';
    json += byte;
  }
  json += '"';
}

/// In the fewest digits that give it back. pandas has NaN for a missing value.
template <typename T>
void addNumber(std::string &json, T number) {
  std::array<char, 32> digits{};
  char *end = std::to_chars(digits.begin(), digits.end(), number).ptr;
  json += std::isfinite(number) ? std::string_view(digits.data(), end) : "null";
}

void addValue(std::string &json, const arrow::Array &array, int64_t index);

void addObject(std::string &json, const arrow::FieldVector &fields,
               const arrow::ArrayVector &columns, int64_t index) {
  json += '{';
  for (size_t column = 0; column < columns.size(); ++column) {
    json += column > 0 ? "," : "";
    addString(json, fields[column]->name());
    json += ':';
    addValue(json, *columns[column], index);
  }
  json += '}';
}

template <typename Array>
void addAs(std::string &json, const arrow::Array &any, int64_t index) {
  const auto &array = static_cast<const Array &>(any);
  if constexpr (requires { array.value_slice(index); }) {
    json += '[';
    for (int64_t item = 0; item < array.value_length(index); ++item) {
      json += item > 0 ? "," : "";
      addValue(json, *array.values(), array.value_offset(index) + item);
    }
    json += ']';
  } else if constexpr (requires { array.FormatValue(index); }) {
    json += array.FormatValue(index);
  } else if constexpr (requires { array.GetView(index).size(); }) {
    addString(json, array.GetView(index));
  } else {
    addNumber(json, array.Value(index));
  }
}

void addValue(std::string &json, const arrow::Array &array, int64_t index) {
  using namespace arrow;
  if (array.IsNull(index)) {
    json += "null";
    return;
  }
  switch (array.type_id()) {
  case Type::BOOL:
    json += static_cast<const BooleanArray &>(array).Value(index) ? "true"
                                                                  : "false";
    return;
  case Type::HALF_FLOAT:
    return addNumber(
        json, util::Float16::FromBits(
                  static_cast<const HalfFloatArray &>(array).Value(index))
                  .ToFloat());
  case Type::STRUCT:
    return addObject(json, array.type()->fields(),
                     static_cast<const StructArray &>(array).fields(), index);
  case Type::DICTIONARY: {
    const auto &coded = static_cast<const DictionaryArray &>(array);
    return addValue(json, *coded.dictionary(), coded.GetValueIndex(index));
  }
#define COGWAY_CASE(id, Array)                                                 \
  case Type::id:                                                               \
    return addAs<Array>(json, array, index);
    COGWAY_CASE(INT8, Int8Array)
    COGWAY_CASE(INT16, Int16Array)
    COGWAY_CASE(INT32, Int32Array)
    COGWAY_CASE(INT64, Int64Array)
    COGWAY_CASE(UINT8, UInt8Array)
    COGWAY_CASE(UINT16, UInt16Array)
    COGWAY_CASE(UINT32, UInt32Array)
    COGWAY_CASE(UINT64, UInt64Array)
    COGWAY_CASE(FLOAT, FloatArray)
    COGWAY_CASE(DOUBLE, DoubleArray)
    COGWAY_CASE(DECIMAL128, Decimal128Array)
    COGWAY_CASE(STRING, StringArray)
    COGWAY_CASE(LARGE_STRING, LargeStringArray)
    COGWAY_CASE(STRING_VIEW, StringViewArray)
    COGWAY_CASE(BINARY, BinaryArray)
    COGWAY_CASE(LARGE_BINARY, LargeBinaryArray)
    COGWAY_CASE(LIST, ListArray)
    COGWAY_CASE(LARGE_LIST, LargeListArray)
    COGWAY_CASE(FIXED_SIZE_LIST, FixedSizeListArray)
#undef COGWAY_CASE
  default:
    throw std::runtime_error("a column has the type " +
                             array.type()->ToString() +
                             ", which is neither text nor a number");
  }
}

/// Pages are read as they are needed, so that even a file of one huge row group
/// takes little memory.
std::unique_ptr<parquet::arrow::FileReader> open(const std::string &path) {
  parquet::ReaderProperties pages(arrow::system_memory_pool());
  pages.enable_buffered_stream();
  pages.set_page_checksum_verification(true);
  parquet::ArrowReaderProperties batches(/*use_threads=*/false);
  batches.set_pre_buffer(false);
  batches.set_batch_size(kRowsAtOnce);
  parquet::arrow::FileReaderBuilder builder;
  check(builder.OpenFile(path, /*memory_map=*/false, pages));
  return take(builder.memory_pool(arrow::system_memory_pool())
                  ->properties(batches)
                  ->Build());
}

void describe(parquet::arrow::FileReader &file) {
  std::string json = R"({"columns":[)";
  for (const parquet::arrow::SchemaField &column :
       file.manifest().schema_fields) {
    json += json.ends_with('[') ? "" : ",";
    addString(json, column.field->name());
  }
  json += ']';
  if (const auto &metadata = file.manifest().schema_metadata;
      metadata && metadata->Contains("huggingface")) {
    json += R"(,"huggingface":)";
    addString(json, take(metadata->Get("huggingface")));
  }
  print(json + "}\n");
}

/// Parquet numbers only the columns that hold values.
void addLeaves(const parquet::arrow::SchemaField &column,
               std::vector<int> &leaves) {
  if (column.is_leaf())
    leaves.push_back(column.column_index);
  for (const parquet::arrow::SchemaField &child : column.children)
    addLeaves(child, leaves);
}

void printRows(parquet::arrow::FileReader &file,
               std::span<const std::string> names) {
  std::vector<int> leaves;
  for (const parquet::arrow::SchemaField &column :
       file.manifest().schema_fields)
    if (names.empty() || std::ranges::count(names, column.field->name()) > 0)
      addLeaves(column, leaves);
  std::string json;
  for (int group = 0; group < file.num_row_groups(); ++group) {
    auto batches = take(file.GetRecordBatchReader({group}, leaves));
    while (std::shared_ptr<arrow::RecordBatch> batch = take(batches->Next())) {
      check(batch->ValidateFull());
      json.clear();
      for (int64_t row = 0; row < batch->num_rows(); ++row) {
        addObject(json, batch->schema()->fields(), batch->columns(), row);
        json += '\n';
      }
      print(json);
    }
  }
}

} // namespace

int main(int count, char **words) {
  std::vector<std::string> arguments(words + 1, words + count);
  try {
    if (arguments.size() == 2 && arguments[0] == "--describe") {
      describe(*open(arguments[1]));
    } else if (!arguments.empty() && !arguments[0].starts_with('-')) {
      printRows(*open(arguments[0]), std::span(arguments).subspan(1));
    } else {
      std::fputs(kUsage, stderr);
      return 1;
    }
  } catch (const std::exception &error) {
    std::fprintf(stderr, "cannot read it as Parquet: %s\n", error.what());
    return 1;
  }
  return 0;
}
