// Llama and Qwen2, with the defaults, names and initialisation of transformers'
// LlamaModel and Qwen2Model and their heads. They differ only in their biases.

#include "cogway/Models/Models.h"
#include "dialects/Train/Ops.h"
#include "lib/Models/Heads.h"
#include "lib/Models/Rotary.h"

#include <fmt/core.h>

#include <cmath>

namespace cogway::models {
namespace {

/// Positions need no table, and a config may allow over 100,000 of them. Memory
/// is planned for this many, unless `--max-length` says otherwise.
constexpr int64_t kUsualLength = 1024;

struct Defaults {
  int64_t vocabulary, inner, length, end;
  /// Without it, there are as many as heads.
  std::optional<int64_t> groups;
};

struct Llama {
  Llama(const Config &config, const Variant &variant, const Defaults &defaults);

  Tensor linear(const Scope &scope, Tensor x, int64_t outputs,
                bool hasBias) const {
    return scope.linear(x, outputs, deviation, Layout::OutIn, hasBias);
  }
  Tensor attend(const Scope &attn, Tensor x, const Batch &batch,
                const Rotation &rotation) const;
  Tensor feedForward(const Scope &mlp, Tensor x) const;
  Tensor pickLastTokens(Tensor x, const Batch &batch) const;
  Tensor score(const Scope &head, Tensor x, const Batch &batch) const;
  void build(train::Signature &model) const;

  Variant variant;
  int64_t vocabulary, length, width, inner, layers, heads, groups, headSize;
  /// The token whose embedding gets no gradient from lookups.
  std::optional<int64_t> padding;
  int64_t end;
  Activation activation;
  double attentionDropout, taggerDropout, epsilon, deviation;
  bool isTied, taggerHasBias;
  std::vector<double> frequencies;
  /// Which projections have one: the query's, key's and value's; attention's
  /// output; and the feed-forward ones.
  bool inputBias = false, outputBias = false, innerBias = false;
};

Llama::Llama(const Config &config, const Variant &variant,
             const Defaults &defaults)
    : variant(variant), vocabulary(config.getCount(
                            {"vocab_size"}, defaults.vocabulary, kMostRows)),
      length(config.getCount({"max_position_embeddings"}, defaults.length,
                             kMostRows)),
      width(config.getCount({"hidden_size"}, 4096, kMostWidth)),
      inner(config.getCount({"intermediate_size"}, defaults.inner, kMostRows)),
      layers(config.getCount({"num_hidden_layers"}, 32, kMostLayers)),
      heads(getHeads(config, {"num_attention_heads"}, 32, width)),
      groups(config.getCount({"num_key_value_heads"},
                             defaults.groups.value_or(heads), kMostWidth)),
      headSize(
          config.getCount({"head_dim"}, width / heads, kMostWidth / heads)),
      padding(config.has("pad_token_id")
                  ? config.getIndex("pad_token_id", 0, vocabulary)
                  : std::nullopt),
      end(config.getToken("eos_token_id", defaults.end)),
      activation(getActivation(config, "hidden_act", "silu")),
      attentionDropout(config.getRate({"attention_dropout"}, 0)),
      taggerDropout(config.getRate({"classifier_dropout"},
                                   config.getRate({"hidden_dropout"}, 0.1))),
      epsilon(config.getScale({"rms_norm_eps"}, 1e-6)),
      deviation(config.getScale({"initializer_range"}, 0.02)),
      isTied(config.getFlag({"tie_word_embeddings"}, false)),
      taggerHasBias(config.getFlag({"token_classification_bias"}, true)),
      frequencies(readFrequencies(config, headSize, length)) {
  if (heads % groups != 0)
    config.reject("num_key_value_heads",
                  fmt::format("is {}, which does not divide "
                              "'num_attention_heads', {}",
                              groups, heads));
  if (headSize % 2 != 0)
    config.reject(
        "head_dim",
        fmt::format("is {}, but rotary positions need an even size", headSize));
  if (!config.getFlag({"is_causal"}, true))
    config.reject("is_causal", "is false, which is not supported");
}

Tensor Llama::attend(const Scope &attn, Tensor x, const Batch &batch,
                     const Rotation &rotation) const {
  Tensor query = linear(attn["q_proj"], x, heads * headSize, inputBias);
  Tensor key = linear(attn["k_proj"], x, groups * headSize, inputBias);
  Tensor value = linear(attn["v_proj"], x, groups * headSize, inputBias);
  attn.enter();
  query = rotation.turn(query);
  x = attention(query, rotation.turn(key), value, batch, batch,
                {.heads = heads,
                 .causal = true,
                 .scale = 1 / std::sqrt(headSize),
                 .dropoutRate = attentionDropout});
  return linear(attn["o_proj"], x, width, outputBias);
}

Tensor Llama::feedForward(const Scope &mlp, Tensor x) const {
  Tensor gate = activation(linear(mlp["gate_proj"], x, inner, innerBias));
  Tensor up = linear(mlp["up_proj"], x, inner, innerBias);
  mlp.enter();
  return linear(mlp["down_proj"], gate * up, width, innerBias);
}

/// The row of each example's last token that is not the padding token. That one
/// often ends a text too.
Tensor Llama::pickLastTokens(Tensor x, const Batch &batch) const {
  if (!padding)
    return lastRows(x, batch);
  train::Builder &b = x.getBuilder();
  train::SegmentsType type = getSegmentsType(batch);
  train::Shape window{type.getCount(), type.getLongest()}; // [B, S]
  Tensor offsets = train::build<train::OffsetsOp>(b, batch.segments.getType(),
                                                  batch.segments);
  Tensor starts = offsets.slice(0, 0, window[0]);
  Tensor position = iota(b, window, 1), rows = starts.spread(window) + position;
  Tensor isText = unequal(gather(batch.inputIds, rows), *padding) &
                  (rows < offsets.slice(0, 1, window[0]).spread(window));
  Tensor last = rowMax(select(isText, position, 0)).cast(starts.getElement());
  return gather(x, starts + last);
}

Tensor Llama::score(const Scope &head, Tensor x, const Batch &batch) const {
  head.enter();
  bool tags = variant.task == Task::ClassifyTokens;
  x = tags ? dropout(x, batch.rowKeys, taggerDropout)
           : pickLastTokens(x, batch);
  return linear(head, x, variant.classCount, tags && taggerHasBias);
}

void Llama::build(train::Signature &model) const {
  bool generates = variant.task == Task::CausalLM;
  Batch batch(model, variant.task, std::min(length, kUsualLength));
  Scope root(model, "model");
  Scope body = root["model"];

  Tensor words = body["embed_tokens"].weight(
      {vocabulary, width}, deviation,
      llvm::StringRef(generates && isTied ? "lm_head.weight" : ""));
  Tensor x = gather(words, batch.inputIds, padding); // [T, width]
  body["rotary_emb"].enter();
  Rotation rotation(batch, frequencies);
  for (int64_t index = 0; index < layers; ++index) {
    Scope layer = body["layers"][llvm::Twine(index)];
    x = x + attend(layer["self_attn"],
                   layer["input_layernorm"].rmsNorm(x, epsilon), batch,
                   rotation);
    x = x + feedForward(layer["mlp"],
                        layer["post_attention_layernorm"].rmsNorm(x, epsilon));
    x = layerBoundary(x);
  }
  x = body["norm"].rmsNorm(x, epsilon);
  if (!generates)
    return addClassifierOutputs(model, batch, score(root["score"], x, batch));

  setEndToken(model, end, vocabulary);
  Scope head = root["lm_head"];
  head.enter();
  addCausalOutputs(model, batch, x,
                   isTied ? words
                          : head.weight({vocabulary, width}, deviation));
}

} // namespace

void buildLlama(train::Signature &model, const Config &config,
                const Variant &variant) {
  Llama llama(config, variant,
              {.vocabulary = 32000,
               .inner = 11008,
               .length = 2048,
               .end = 2,
               .groups = {}});
  llama.inputBias = llama.outputBias =
      config.getFlag({"attention_bias"}, false);
  llama.innerBias = config.getFlag({"mlp_bias"}, false);
  llama.build(model);
}

void buildQwen2(train::Signature &model, const Config &config,
                const Variant &variant) {
  config.refuse("use_sliding_window");
  for (const std::string &type : config.getStrings({"layer_types"}))
    if (type != "full_attention")
      config.reject("layer_types", "may hold only 'full_attention'");
  Llama qwen(config, variant,
             {.vocabulary = 151936,
              .inner = 22016,
              .length = 32768,
              .end = -1,
              .groups = 32});
  qwen.inputBias = true;
  qwen.build(model);
}

} // namespace cogway::models
