#include "runtime/Data/Fields.h"

#include "runtime/ABI/Names.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace cogway::runtime {

static int32_t encodeFloat(double number, const Field &field) {
  if (std::abs(number) > std::numeric_limits<float>::max())
    fail("\"{}\" has {}, which is too large for f32", field.name, number);
  return std::bit_cast<int32_t>(static_cast<float>(number));
}

static int32_t encodeInteger(double number, const Field &field) {
  if (number != std::trunc(number) || number < INT32_MIN || number > INT32_MAX)
    fail("\"{}\" has {}, which is not a 32-bit integer", field.name, number);
  auto index = static_cast<int32_t>(number);
  bool isIgnored = field.ignored == abi::Ignored::Label
                       ? index == field.ignoredLabel
                       : abi::isIgnored(index, field.ignored);
  if (field.limit > 0 && (index < 0 || index >= field.limit) && !isIgnored)
    fail("\"{}\" has {}, which is out of range: the model takes 0 to {}",
         field.name, index, field.limit - 1);
  return index;
}

bool isDense(const Field &field) {
  return field.rows == getDenseRows(field.longest);
}

std::string getDenseRows(std::string_view length) {
  return fmt::format("{}*{}", abi::dimension::kExamples, length);
}

/// The example has one token, so its labels serve only to be counted. A batch
/// passes over the first, as it does for a causal model.
static void countLabels(std::span<const double> numbers, const Field &field,
                        Example &example) {
  numbers = numbers.subspan(std::min(field.countedFrom, std::ssize(numbers)));
  example.labels.resize(1 + numbers.size() -
                        std::ranges::count(numbers, field.uncounted));
}

Example readFields(const JsonObject &row, const DataRules &rules) {
  Example example;
  example.ids = {0};
  std::vector<size_t> lengths;
  for (const Field &field : rules.fields) {
    if (!row.has(field.name))
      fail("\"{}\" is missing or null. The row has {}", field.name,
           row.getNames().empty() ? "no keys" : formatBriefly(row.getNames()));
    std::vector<int64_t> shape = field.shape;
    if (field.isSequence())
      shape.insert(shape.begin(), JsonObject::kAnyLength);
    std::vector<double> numbers = row.getNumbers(field.name, shape);
    int64_t length = std::ssize(numbers) / field.getWidth();
    if (length > rules.maxLength)
      fail("\"{}\" has {} items, but the bound (--max-length) is {}",
           field.name, length, rules.maxLength);
    if (length == 0 && isDense(field))
      fail("\"{}\" is empty", field.name);
    for (size_t other = 0; other < lengths.size(); ++other)
      if (rules.fields[other].rows == field.rows)
        checkSameLength(field.name, length, rules.fields[other].name,
                        lengths[other]);
    lengths.push_back(length);

    example.fields.push_back(static_cast<int32_t>(numbers.size()));
    example.fields.resize(example.fields.size() + numbers.size());
    std::ranges::transform(numbers, example.fields.end() - std::ssize(numbers),
                           [&](double number) {
                             return field.isFloat
                                        ? encodeFloat(number, field)
                                        : encodeInteger(number, field);
                           });
    if (field.countedFrom >= 0)
      countLabels(numbers, field, example);
  }
  return example;
}

} // namespace cogway::runtime
