#include "lib/Models/Rotary.h"

#include "dialects/Train/Ops.h"

#include <fmt/core.h>

#include <cmath>
#include <numbers>

namespace cogway::models {

/// Slows the waves that are long beside the context of pretraining, spares the
/// short ones, and blends between.
static void scaleAsLlama3(const Config &rope, double context,
                          std::vector<double> &frequencies) {
  double factor = rope.getPositive("factor");
  double low = rope.getPositive("low_freq_factor");
  double high = rope.getPositive("high_freq_factor");
  if (high <= low)
    rope.reject("high_freq_factor", "must be above 'low_freq_factor'");
  for (double &frequency : frequencies) {
    double turns = context * frequency / (2 * std::numbers::pi);
    frequency = std::lerp(frequency / factor, frequency,
                          std::clamp((turns - low) / (high - low), 0.0, 1.0));
  }
}

std::vector<double> readFrequencies(const Config &config, int64_t headSize,
                                    int64_t length) {
  Config rope = config.getObject(config.getObject("rope_scaling").isEmpty()
                                     ? "rope_parameters"
                                     : "rope_scaling");
  for (const Config *place : {&config, &std::as_const(rope)})
    if (place->getPositive("partial_rotary_factor", 1) != 1)
      place->reject("partial_rotary_factor",
                    "is not 1, which is not supported");
  config.refuse("rope_interleaved");
  // Parameters for each kind of layer.
  rope.refuse("full_attention");

  double base =
      rope.getPositive("rope_theta", config.getPositive("rope_theta", 1e4));
  std::vector<double> frequencies;
  // Rounded as in transformers, since late positions magnify the last bit.
  for (int64_t channel = 0; channel < headSize; channel += 2)
    frequencies.push_back(1 / std::pow(static_cast<float>(base),
                                       static_cast<float>(channel) /
                                           static_cast<float>(headSize)));

  const char *key = rope.has("rope_type") ? "rope_type" : "type";
  std::string type = rope.getString({key}, "default");
  if (type == "linear") {
    for (double &frequency : frequencies)
      frequency /= rope.getPositive("factor");
  } else if (type == "llama3") {
    constexpr const char *kContext = "original_max_position_embeddings";
    double context = rope.getPositive(kContext, static_cast<double>(length));
    scaleAsLlama3(rope, config.getPositive(kContext, context), frequencies);
  } else if (type != "default") {
    rope.reject(key, fmt::format("is '{:.60}', which is not supported. Choose "
                                 "from default, linear, llama3",
                                 type));
  }
  return frequencies;
}

Rotation::Rotation(const Sequence &tokens, llvm::ArrayRef<double> frequencies) {
  Tensor position = positions(tokens).f32();
  Tensor frequency =
      literal(position.getBuilder(), frequencies, position.getElement());
  Tensor angle =
      position.spread({position.getShape()[0], std::ssize(frequencies)}) *
      frequency;
  cosines = cos(angle);
  sines = sin(angle);
}

Tensor Rotation::turn(Tensor x) const {
  return train::build<train::RotaryOp>(x.getBuilder(), x.getType(), x, cosines,
                                       sines);
}

} // namespace cogway::models
