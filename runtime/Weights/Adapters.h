// Low-rank adapters, and the files in which PEFT keeps them.

#ifndef COGWAY_RUNTIME_WEIGHTS_ADAPTERS_H
#define COGWAY_RUNTIME_WEIGHTS_ADAPTERS_H

#include "runtime/Weights/Floats.h"

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace cogway::runtime {

inline constexpr const char *kAdaptersFile = "adapter_model.safetensors";
inline constexpr const char *kAdapterConfigFile = "adapter_config.json";
/// The model's config, beside its adapters. Under its usual name, it would make
/// transformers look for the whole model there.
inline constexpr const char *kAdaptedConfigFile = "model_config.json";
/// What PEFT puts before each tensor's name.
inline constexpr std::string_view kAdapterPrefix = "base_model.model.";
/// In the file's metadata: `hashWeights` of the model that they were trained
/// on.
inline constexpr const char *kBaseHashKey = "cogway_base_hash";

bool hasAdapters(const std::filesystem::path &folder);

/// The model that adapters were trained on.
struct BaseModel {
  /// A folder, or a name on the hub. The revision may be empty.
  std::string name, revision;
};

/// An `adapter_config.json`.
struct AdapterConfig {
  /// Fails unless it describes plain LoRA.
  static AdapterConfig read(const std::filesystem::path &folder);
  std::string format() const;

  BaseModel base;
  /// As PEFT spells it, or empty.
  std::string task;
  int64_t rank = 0;
  /// An adapter's product is multiplied by this over the rank.
  double alpha = 0;
  double dropout = 0;
  /// Whether the weights are `[in, out]`.
  bool isInOut = false;
  /// Only written: the modules with adapters, and those that train in full.
  std::vector<std::string> adapted{}, trained{};
};

/// What one adapter adds to its weight.
class AdapterProduct {
public:
  /// `down` is `[rank, in]`, and `up` is `[out, rank]`.
  AdapterProduct(const AdapterConfig &config, std::vector<float> down,
                 std::vector<float> up);

  /// `piece` is the weight's elements from `first` on.
  void addTo(int64_t first, std::span<float> piece) const;

private:
  int64_t rank;
  /// `[rows, rank]` and `[rank, columns]` of the weight.
  std::vector<float> left, right;
};

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_WEIGHTS_ADAPTERS_H
