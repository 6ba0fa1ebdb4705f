// TensorFlow's `Example` message: lists of numbers, by name.

#ifndef COGWAY_RUNTIME_RECORDS_FEATURES_H
#define COGWAY_RUNTIME_RECORDS_FEATURES_H

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

namespace cogway::runtime {

/// Getters fail if the feature is absent or has another type, and everything
/// fails on bytes that are not such a message.
class Features {
public:
  /// `record` must outlive this.
  explicit Features(std::string_view record);

  std::vector<int64_t> getIntegers(std::string_view name) const;
  std::vector<float> getFloats(std::string_view name) const;

private:
  std::string_view getList(std::string_view name, uint32_t field,
                           std::string_view type) const;

  /// Each `Feature` message, which is decoded only if it is asked for.
  std::map<std::string_view, std::string_view> features;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_RECORDS_FEATURES_H
