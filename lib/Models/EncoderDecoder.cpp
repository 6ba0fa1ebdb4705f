#include "lib/Models/EncoderDecoder.h"

#include <cmath>

namespace cogway::models {

Tensor EncoderDecoder::linear(const Scope &scope, Tensor x, int64_t outputs,
                              bool hasBias) const {
  train::Shape shape{outputs, x.getShape().back()};
  Tensor weight =
      deviation ? scope.weight(shape, *deviation) : scope.glorotWeight(shape);
  return project(x, weight, hasBias ? scope.bias(outputs) : Tensor(),
                 Layout::OutIn);
}

Tensor EncoderDecoder::attend(const Scope &scope, const Stack &stack, Tensor x,
                              const Sequence &queries, Tensor from,
                              const Sequence &keys, bool causal) const {
  Tensor query = linear(scope["q_proj"], x, width, attentionHasBiases);
  Tensor key = linear(scope["k_proj"], from, width, attentionHasBiases);
  Tensor value = linear(scope["v_proj"], from, width, attentionHasBiases);
  int64_t headSize = width / stack.heads;
  scope.enter();
  x = attention(query, key, value, queries, keys,
                {.heads = stack.heads,
                 .causal = causal,
                 .scale = 1 / std::sqrt(headSize),
                 .dropoutRate = attentionDropout});
  return linear(scope["out_proj"], x, width, attentionHasBiases);
}

Tensor EncoderDecoder::run(const Scope &scope, const Stack &stack, Tensor x,
                           const Batch &batch, Tensor memory) const {
  const Sequence &own = memory ? batch.target : batch;
  auto addSublayer = [&](const Scope &norm,
                         llvm::function_ref<Tensor(Tensor)> sublayer) {
    Tensor y = sublayer(normsFirst ? norm.layerNorm(x, epsilon) : x);
    x = x + dropout(y, own.rowKeys, residualDropout);
    if (!normsFirst)
      x = norm.layerNorm(x, epsilon);
  };

  for (int64_t index = 0; index < stack.layers; ++index) {
    Scope layer = scope["layers"][llvm::Twine(index)];
    addSublayer(layer["self_attn_layer_norm"], [&](Tensor h) {
      return attend(layer["self_attn"], stack, h, own, h, own,
                    /*causal=*/static_cast<bool>(memory));
    });
    if (memory)
      addSublayer(layer["encoder_attn_layer_norm"], [&](Tensor h) {
        return attend(layer["encoder_attn"], stack, h, own, memory, batch,
                      /*causal=*/false);
      });
    addSublayer(layer["final_layer_norm"], [&](Tensor h) {
      h = activation(linear(layer["fc1"], h, stack.inner, true));
      h = dropout(h, own.rowKeys, activationDropout);
      return linear(layer["fc2"], h, width, true);
    });
    x = layerBoundary(x);
  }
  return normsFirst ? scope["layer_norm"].layerNorm(x, epsilon) : x;
}

} // namespace cogway::models
