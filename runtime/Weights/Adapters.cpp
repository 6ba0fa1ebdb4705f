#include "runtime/Weights/Adapters.h"

#include "runtime/Support/Error.h"
#include "runtime/Support/Json.h"

#include <algorithm>
#include <cmath>

namespace fs = std::filesystem;

namespace cogway::runtime {

bool hasAdapters(const fs::path &folder) {
  return fs::exists(folder / kAdapterConfigFile);
}

/// Most variants also have tensors of their own, which loading refuses.
static void refuseVariants(const JsonObject &config) {
  if (std::string type = config.getString("peft_type"); type != "LORA")
    fail("its peft_type is {}, but only LORA is supported", type);
  auto refuse = [](const char *key, bool isUsed) {
    if (isUsed)
      fail("'{}' is not supported. Merge the adapters with PEFT first", key);
  };
  for (const char *key : {"use_dora", "use_qalora", "lora_bias"})
    refuse(key, config.getBool(key, false));
  for (const char *key : {"rank_pattern", "alpha_pattern"})
    refuse(key, config.has(key) && !config.getObject(key).getNames().empty());
  for (const char *key : {"layer_replication", "alora_invocation_tokens"})
    refuse(key, config.has(key));
  // The others change the base model's weights.
  const char *key = "init_lora_weights";
  refuse(key, config.isString(key) && config.getString(key) != "gaussian" &&
                  config.getString(key) != "eva");
}

AdapterConfig AdapterConfig::read(const fs::path &folder) {
  MappedFile file(folder / kAdapterConfigFile);
  return atPlace(file.getPath().native(), [&] {
    JsonObject json = JsonObject::parse(file.getContents());
    refuseVariants(json);
    auto getText = [&](const char *key) {
      return json.has(key) ? json.getString(key) : "";
    };
    AdapterConfig config{
        .base = {getText("base_model_name_or_path"), getText("revision")},
        .task = getText("task_type"),
        .rank = json.getInteger("r"),
        .alpha = json.getNumber("lora_alpha"),
        .isInOut = json.getBool("fan_in_fan_out", false)};
    if (config.rank < 1)
      fail("its r is {}, but must be at least 1", config.rank);
    if (json.getBool("use_rslora", false))
      config.alpha *= std::sqrt(config.rank);
    return config;
  });
}

std::string AdapterConfig::format() const {
  JsonWriter json;
  json.addString("peft_type", "LORA")
      .addString("base_model_name_or_path", base.name);
  if (!base.revision.empty())
    json.addString("revision", base.revision);
  if (!task.empty())
    json.addString("task_type", task);
  json.addInteger("r", rank)
      .addNumber("lora_alpha", alpha)
      .addNumber("lora_dropout", dropout)
      .addBool("fan_in_fan_out", isInOut)
      .addString("bias", "none")
      .addBool("inference_mode", true)
      .addStrings("target_modules", adapted);
  if (!trained.empty())
    json.addStrings("modules_to_save", trained);
  return json.getLine();
}

static std::vector<float> transpose(std::span<const float> matrix,
                                    size_t rows) {
  std::vector<float> result(matrix.size());
  size_t columns = matrix.size() / rows;
  for (size_t index = 0; index < matrix.size(); ++index)
    result[index % columns * rows + index / columns] = matrix[index];
  return result;
}

AdapterProduct::AdapterProduct(const AdapterConfig &config,
                               std::vector<float> down, std::vector<float> up)
    : rank(config.rank), left(std::move(up)), right(std::move(down)) {
  if (config.isInOut) {
    left = transpose(left, left.size() / rank);
    right = transpose(right, rank);
    left.swap(right);
  }
  for (float &value : left)
    value *= static_cast<float>(config.alpha / static_cast<double>(rank));
}

void AdapterProduct::addTo(int64_t first, std::span<float> piece) const {
  int64_t columns = std::ssize(right) / rank;
  std::vector<float> sums;
  while (!piece.empty()) {
    int64_t row = first / columns, column = first % columns;
    // The small terms first, so that the weight is rounded once.
    sums.assign(std::min(columns - column, std::ssize(piece)), 0);
    for (int64_t term = 0; term < rank; ++term) {
      float factor = left[row * rank + term];
      const float *others = &right[term * columns + column];
      for (size_t index = 0; index < sums.size(); ++index)
        sums[index] += factor * others[index];
    }
    std::ranges::transform(sums, piece, piece.begin(), std::plus());
    first += std::ssize(sums);
    piece = piece.subspan(sums.size());
  }
}

} // namespace cogway::runtime
