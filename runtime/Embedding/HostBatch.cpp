#include "runtime/Embedding/HostBatch.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/PackedFloats.h"
#include "runtime/Support/Text.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

using Json = nlohmann::json;

namespace cogway::runtime {

static void checkIsFinite(double number, const std::string &name) {
  if (!std::isfinite(number))
    fail("the batch's \"{}\" has {}, which is not finite", name, number);
}

/// `count` examples of that shape, or null if they are too small to be worth
/// packing.
static Json packExamples(const float *next, int64_t count,
                         std::span<const int64_t> shape,
                         const std::string &name) {
  constexpr int64_t kFewestPacked = 32;
  int64_t size =
      std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
  if (size < kFewestPacked)
    return nullptr;
  Json examples = Json::array();
  for (int64_t example = 0; example < count; ++example) {
    std::span elements(next + example * size, size);
    // A loop with no exit is vectorised.
    int faults = 0;
    for (float element : elements)
      faults |= std::isfinite(element) ? 0 : 1;
    for (size_t index = 0; faults != 0 && index < elements.size(); ++index)
      checkIsFinite(elements[index], name);
    examples.push_back(packFloats(elements, shape));
  }
  return examples;
}

/// `count` items of that shape, from `next` on. It moves `next` past them.
template <typename Number>
static Json takeItems(const Number *&next, int64_t count,
                      std::span<const int64_t> shape, const std::string &name) {
  Json::array_t items;
  items.reserve(count);
  for (int64_t index = 0; index < count; ++index) {
    if (!shape.empty()) {
      items.push_back(takeItems(next, shape.front(), shape.subspan(1), name));
      continue;
    }
    if constexpr (std::is_floating_point_v<Number>)
      checkIsFinite(*next, name);
    items.emplace_back(*next++);
  }
  return items;
}

static void checkLengths(std::span<const int64_t> lengths, int64_t items,
                         const std::string &name) {
  int64_t left = items;
  for (int64_t length : lengths)
    left = length < 0 || length > left ? -1 : left - length;
  if (left != 0)
    fail("the lengths of the batch's \"{}\" must be at least 0, and add up to "
         "its {}",
         name, formatCount(items, "item"));
}

void HostBatch::addArray(const std::string &name, const HostArray &array,
                         std::optional<std::span<const int64_t>> lengths) {
  if (array.shape.empty())
    fail("the batch's \"{}\" is one number, but must have an item for each "
         "example",
         name);
  if (std::ranges::min(array.shape) < 0)
    fail("the batch's \"{}\" has a negative size", name);
  if (lengths)
    checkLengths(*lengths, array.shape.front(), name);
  if (const auto *floats = std::get_if<const float *>(&array.data);
      floats && !lengths)
    if (Json packed = packExamples(*floats, array.shape.front(),
                                   array.shape.subspan(1), name);
        !packed.is_null())
      return addList(name, std::move(packed));
  auto take = [&](auto *next) {
    std::span<const int64_t> shape = array.shape.subspan(1);
    if (!lengths)
      return takeItems(next, array.shape.front(), shape, name);
    Json examples = Json::array();
    for (int64_t length : *lengths)
      examples.push_back(takeItems(next, length, shape, name));
    return examples;
  };
  addList(name, std::visit(take, array.data));
}

void HostBatch::addList(const std::string &name, Json &&values) {
  if (!values.is_array())
    fail("the batch's \"{}\" is one {}, but must have an item for each example",
         name, values.type_name());
  if (std::ranges::count(names, name) > 0)
    fail("the batch has \"{}\" twice", name);
  if (!names.empty() && values.size() != rows.size())
    fail("the batch's \"{}\" has {}, but its \"{}\" has {}", name,
         formatCount(std::ssize(values), "example"), names.front(),
         rows.size());
  names.push_back(name);
  while (rows.size() < values.size())
    rows.push_back(std::make_shared<Json>(Json::object()));
  for (size_t row = 0; row < rows.size(); ++row)
    (*rows[row])[name] = std::move(values[row]);
}

} // namespace cogway::runtime
