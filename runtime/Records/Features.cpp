#include "runtime/Records/Features.h"

#include "runtime/Support/Error.h"

#include <protozero/pbf_reader.hpp>

namespace cogway::runtime {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

/// The field of `Example`, of `Features` and of each list that has its content.
constexpr uint32_t kContent = 1;
constexpr uint32_t kEntryKey = 1;
constexpr uint32_t kEntryValue = 2;
constexpr uint32_t kFloatList = 2;
constexpr uint32_t kIntegerList = 3;

/// Calls `visit` at each field of `message` that has that number. It must read
/// the field.
template <typename Visitor>
void forEachField(std::string_view message, uint32_t number,
                  const Visitor &visit) {
  try {
    for (pbf_reader reader(message.data(), message.size());
         reader.next(number);)
      visit(reader);
  } catch (const protozero::exception &error) {
    fail("it is not a tf.train.Example: {}", error.what());
  }
}

std::string_view takeBytes(pbf_reader &reader) {
  if (reader.wire_type() != pbf_wire_type::length_delimited)
    fail("it is not a tf.train.Example: a field has the wrong type");
  protozero::data_view view = reader.get_view();
  return {view.data(), view.size()};
}

/// The last such field, as protobuf rules. Its data is null if there is none.
std::string_view findBytes(std::string_view message, uint32_t number) {
  std::string_view bytes;
  forEachField(message, number,
               [&](pbf_reader &reader) { bytes = takeBytes(reader); });
  return bytes;
}

} // namespace

Features::Features(std::string_view record) {
  forEachField(findBytes(record, kContent), kContent, [&](pbf_reader &reader) {
    std::string_view entry = takeBytes(reader);
    features[findBytes(entry, kEntryKey)] = findBytes(entry, kEntryValue);
  });
}

std::string_view Features::getList(std::string_view name, uint32_t field,
                                   std::string_view type) const {
  auto feature = features.find(name);
  if (feature == features.end())
    fail("the feature \"{}\" is missing", name);
  std::string_view list = findBytes(feature->second, field);
  if (!list.data() && !feature->second.empty())
    fail("the feature \"{}\" is not a list of {}", name, type);
  return list;
}

std::vector<int64_t> Features::getIntegers(std::string_view name) const {
  std::vector<int64_t> values;
  forEachField(
      getList(name, kIntegerList, "int64"), kContent, [&](pbf_reader &reader) {
        if (reader.wire_type() == pbf_wire_type::varint) {
          values.push_back(reader.get_int64());
          return;
        }
        std::string_view packed = takeBytes(reader);
        values.reserve(values.size() + packed.size());
        for (const char *next = packed.data(), *end = next + packed.size();
             next != end;)
          values.push_back(
              static_cast<int64_t>(protozero::decode_varint(&next, end)));
      });
  return values;
}

std::vector<float> Features::getFloats(std::string_view name) const {
  std::vector<float> values;
  forEachField(getList(name, kFloatList, "float"), kContent,
               [&](pbf_reader &reader) {
                 if (reader.wire_type() == pbf_wire_type::fixed32)
                   values.push_back(reader.get_float());
                 else if (reader.wire_type() == pbf_wire_type::length_delimited)
                   for (float value : reader.get_packed_float())
                     values.push_back(value);
                 else
                   fail("the feature \"{}\" is not a list of float", name);
               });
  return values;
}

} // namespace cogway::runtime
