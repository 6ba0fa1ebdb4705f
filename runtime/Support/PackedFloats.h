// A dense array of floats as one JSON value. With a value for each element, an
// image would take longer to hand over than to train on.
// `JsonObject::getNumbers` reads it like nested lists.

#ifndef COGWAY_RUNTIME_SUPPORT_PACKEDFLOATS_H
#define COGWAY_RUNTIME_SUPPORT_PACKEDFLOATS_H

#include <nlohmann/json.hpp>

#include <cstring>
#include <span>
#include <vector>

namespace cogway::runtime {

/// It is a pair of the elements' bytes and the shape. No JSON text has bytes.
inline nlohmann::json packFloats(std::span<const float> elements,
                                 std::span<const int64_t> shape) {
  const auto *bytes = reinterpret_cast<const uint8_t *>(elements.data());
  nlohmann::json pair = nlohmann::json::array();
  pair.push_back(
      nlohmann::json::binary({bytes, bytes + elements.size_bytes()}));
  pair.push_back(std::vector(shape.begin(), shape.end()));
  return pair;
}

inline bool isPacked(const nlohmann::json &value) {
  return value.is_array() && !value.empty() && value[0].is_binary();
}

inline std::vector<int64_t> getPackedShape(const nlohmann::json &packed) {
  return packed[1].get<std::vector<int64_t>>();
}

inline std::vector<double> unpackFloats(const nlohmann::json &packed) {
  const std::vector<uint8_t> &bytes = packed[0].get_binary();
  std::vector<float> elements(bytes.size() / sizeof(float));
  std::memcpy(elements.data(), bytes.data(), bytes.size());
  return {elements.begin(), elements.end()};
}

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_SUPPORT_PACKEDFLOATS_H
