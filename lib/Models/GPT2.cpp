// GPT-2, with the defaults, names and initialisation of transformers'
// GPT2LMHeadModel.

#include "cogway/Models/Models.h"
#include "lib/Models/Heads.h"

#include <fmt/core.h>

#include <cmath>

namespace cogway::models {
namespace {

struct GPT2 {
  explicit GPT2(const Config &config);

  Tensor attend(const Scope &attn, Tensor x, const Batch &batch,
                int64_t layer) const;
  Tensor feedForward(const Scope &mlp, Tensor x, const Batch &batch) const;
  Tensor projectToResidual(const Scope &scope, Tensor x,
                           const Batch &batch) const;
  void build(train::Signature &model) const;

  int64_t vocabulary, length, width, inner, layers, heads;
  Activation activation;
  double embeddingDropout, attentionDropout, residualDropout;
  double epsilon, deviation;
  int64_t end;
  bool scalesByHeadSize, scalesByLayer, isTied;
};

GPT2::GPT2(const Config &config)
    : vocabulary(config.getCount({"vocab_size"}, 50257, kMostRows)),
      length(config.getCount({"n_positions", "max_position_embeddings"}, 1024,
                             kMostRows)),
      width(config.getCount({"n_embd", "hidden_size"}, 768, kMostWidth)),
      inner(config.getCount({"n_inner"}, 4 * width, kMostRows)),
      layers(
          config.getCount({"n_layer", "num_hidden_layers"}, 12, kMostLayers)),
      heads(config.getCount({"n_head", "num_attention_heads"}, 12, kMostWidth)),
      activation(getActivation(config, "activation_function", "gelu_new")),
      embeddingDropout(config.getRate({"embd_pdrop"}, 0.1)),
      attentionDropout(config.getRate({"attn_pdrop"}, 0.1)),
      residualDropout(config.getRate({"resid_pdrop"}, 0.1)),
      epsilon(config.getScale({"layer_norm_epsilon"}, 1e-5)),
      deviation(config.getScale({"initializer_range"}, 0.02)),
      end(config.getToken("eos_token_id", 50256)),
      scalesByHeadSize(config.getFlag({"scale_attn_weights"}, true)),
      scalesByLayer(config.getFlag({"scale_attn_by_inverse_layer_idx"}, false)),
      isTied(config.getFlag({"tie_word_embeddings"}, true)) {
  config.refuse("add_cross_attention");
  if (!config.getFlag({"is_causal"}, true))
    config.reject("is_causal", "is false, which is not supported");
  if (width % heads != 0)
    config.reject(
        "n_head",
        fmt::format("is {}, which does not divide 'n_embd', {}", heads, width));
}

/// The residual stream sums two of these per layer, so each starts smaller.
Tensor GPT2::projectToResidual(const Scope &scope, Tensor x,
                               const Batch &batch) const {
  x = scope["c_proj"].linear(x, width, deviation / std::sqrt(2 * layers),
                             Layout::InOut);
  scope.enter();
  return dropout(x, batch.rowKeys, residualDropout);
}

Tensor GPT2::attend(const Scope &attn, Tensor x, const Batch &batch,
                    int64_t layer) const {
  int64_t headSize = width / heads;
  double scale = scalesByHeadSize ? 1 / std::sqrt(headSize) : 1;
  if (scalesByLayer)
    scale /= static_cast<double>(layer + 1);

  x = attn["c_attn"].linear(x, 3 * width, deviation, Layout::InOut);
  attn.enter();
  train::Tensors qkv = split(x, 3);
  x = attention(qkv[0], qkv[1], qkv[2], batch, batch,
                {.heads = heads,
                 .causal = true,
                 .scale = scale,
                 .dropoutRate = attentionDropout});
  return projectToResidual(attn, x, batch);
}

Tensor GPT2::feedForward(const Scope &mlp, Tensor x, const Batch &batch) const {
  x = mlp["c_fc"].linear(x, inner, deviation, Layout::InOut);
  return projectToResidual(mlp, activation(x), batch);
}

void GPT2::build(train::Signature &model) const {
  Batch batch(model, Task::CausalLM);
  setEndToken(model, end, vocabulary);
  Scope root(model, "transformer");
  Scope body = root["transformer"];

  Tensor words =
      body["wte"].weight({vocabulary, width}, deviation,
                         llvm::StringRef(isTied ? "lm_head.weight" : ""));
  Tensor x = gather(words, batch.inputIds); // [T, width]
  Tensor places = body["wpe"].weight({length, width}, deviation);
  x = dropout(x + gather(places, positions(batch)), batch.rowKeys,
              embeddingDropout);

  for (int64_t layer = 0; layer < layers; ++layer) {
    Scope h = body["h"][llvm::Twine(layer)];
    x = x + attend(h["attn"], h["ln_1"].layerNorm(x, epsilon), batch, layer);
    x = x + feedForward(h["mlp"], h["ln_2"].layerNorm(x, epsilon), batch);
    x = layerBoundary(x);
  }
  x = body["ln_f"].layerNorm(x, epsilon);

  Scope head = root["lm_head"];
  head.enter();
  addCausalOutputs(model, batch, x,
                   isTied ? words
                          : head.weight({vocabulary, width}, deviation));
}

} // namespace

void buildGPT2(train::Signature &model, const Config &config, const Variant &) {
  GPT2(config).build(model);
}

} // namespace cogway::models
