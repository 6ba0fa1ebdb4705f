// T5, with the defaults, names and initialisation of transformers'
// T5ForConditionalGeneration.

#include "cogway/Models/Models.h"
#include "lib/Models/Heads.h"
#include "runtime/Weights/Folder.h"
#include "runtime/Weights/Safetensors.h"

#include <fmt/core.h>

#include <cmath>

namespace cogway::models {
namespace {

constexpr const char *kWords = "shared.weight", *kHead = "lm_head.weight";
/// Attention has a bias for each distance up to the config's limit.
constexpr int64_t kMostDistance = 4096;

/// Whether the model's weights have a head that is not the embedding.
/// Nothing if there are none.
std::optional<bool> weightsHaveOwnHead(const Config &config) {
  std::filesystem::path folder = config.findWeights
                                     ? config.findWeights()
                                     : config.getPath().parent_path();
  if (!exists(folder / runtime::kWeightsFile) &&
      !exists(folder / runtime::kShardIndexFile))
    return std::nullopt;
  std::optional<runtime::StoredTensor> words, head;
  for (const std::filesystem::path &path : runtime::findWeightFiles(folder)) {
    runtime::SafetensorsFile file(path);
    if (const runtime::StoredTensor *found = file.find(kWords))
      words = *found;
    if (const runtime::StoredTensor *found = file.find(kHead))
      head = *found;
  }
  return words && head && !words->hasSameBytes(*head);
}

struct T5 {
  explicit T5(const Config &config);

  void readFeedForward(const Config &config);
  int64_t findBucket(int64_t distance, bool isCausal) const;

  /// A fresh weight's deviation is one over the root of `fan`.
  Tensor linear(const Scope &scope, Tensor x, int64_t outputs,
                int64_t fan) const {
    return scope.linear(x, outputs, gain / std::sqrt(fan), Layout::OutIn,
                        /*hasBias=*/false);
  }
  Tensor buildBias(const Scope &table, bool isCausal) const;
  Tensor attend(const Scope &scope, Tensor x, const Sequence &queries,
                Tensor from, const Sequence &keys, bool isCausal,
                Tensor bias) const;
  Tensor feedForward(const Scope &scope, Tensor x,
                     const Sequence &tokens) const;
  Tensor run(const Scope &stack, Tensor words, const Batch &batch,
             Tensor memory = {}) const;
  void build(train::Signature &model) const;

  int64_t vocabulary, length, width, inner, heads, headSize;
  int64_t encoderLayers, decoderLayers, buckets, reach;
  double rate, epsilon, gain;
  Activation activation = nullptr;
  bool isGated = false, isTied, scalesOutput;
  runtime::SpecialTokens special;
};

T5::T5(const Config &config)
    : vocabulary(config.getCount({"vocab_size"}, 32128, kMostRows)),
      length(config.getCount({"n_positions"}, 512, kMostRows)),
      width(config.getCount({"d_model", "hidden_size"}, 512, kMostWidth)),
      inner(config.getCount({"d_ff"}, 2048, kMostRows)),
      heads(config.getCount({"num_heads", "num_attention_heads"}, 8,
                            kMostWidth / 64)),
      headSize(config.getCount({"d_kv", "head_dim"}, 64, kMostWidth / heads)),
      encoderLayers(
          config.getCount({"num_layers", "num_hidden_layers"}, 6, kMostLayers)),
      decoderLayers(
          config.getCount({"num_decoder_layers"}, encoderLayers, kMostLayers)),
      buckets(config.getCount({"relative_attention_num_buckets"}, 32,
                              kMostDistance)),
      reach(config.getCount({"relative_attention_max_distance"}, 128,
                            kMostDistance)),
      rate(config.getRate({"dropout_rate"}, 0.1)),
      epsilon(config.getScale({"layer_norm_epsilon"}, 1e-6)),
      gain(config.getScale({"initializer_factor"}, 1)),
      isTied(config.getFlag({"tie_word_embeddings"}, true)),
      scalesOutput(config.getFlag({"scale_decoder_outputs"}, isTied)),
      special(readSpecialTokens(config, vocabulary, {.end = 1, .pad = 0})) {
  readFeedForward(config);
  if (buckets < 4)
    config.reject("relative_attention_num_buckets", "must be at least 4");
  if (reach <= buckets / 2)
    config.reject("relative_attention_max_distance",
                  fmt::format("is {}, but must be over half of "
                              "'relative_attention_num_buckets', {}",
                              reach, buckets));
  if (special.decoderStart < 0)
    special.decoderStart = special.pad;
  // transformers 5 calls every T5 tied, and unties one as it loads its weights.
  if (std::optional<bool> isOwn =
          scalesOutput ? std::nullopt : weightsHaveOwnHead(config))
    isTied = !*isOwn;
}

void T5::readFeedForward(const Config &config) {
  std::string kind = config.getString({"feed_forward_proj"}, "relu");
  llvm::StringRef name = kind;
  isGated = config.getFlag({"is_gated_act"}, name.consume_front("gated-"));
  if (kind == "gated-gelu")
    name = "gelu_new";
  activation = config.has("dense_act_fn")
                   ? getActivation(config, "dense_act_fn", "")
                   : findActivation(config, "feed_forward_proj", name.str());
}

/// For a key that lies `distance` before its query. Half of the buckets are for
/// one distance each, and the others widen exponentially.
int64_t T5::findBucket(int64_t distance, bool isCausal) const {
  int64_t count = isCausal ? buckets : buckets / 2, exact = count / 2;
  int64_t first = !isCausal && distance < 0 ? count : 0;
  distance = isCausal ? std::max<int64_t>(distance, 0) : std::abs(distance);
  if (distance < exact)
    return first + distance;
  // In transformers' precision, since some distances fall on a boundary.
  float share =
      std::log(static_cast<float>(distance) / static_cast<float>(exact)) /
      static_cast<float>(
          std::log(static_cast<double>(reach) / static_cast<double>(exact)));
  auto wide = static_cast<int64_t>(share * static_cast<float>(count - exact));
  return first + std::min(exact + wide, count - 1);
}

/// Keys beyond `reach` share the last bucket.
Tensor T5::buildBias(const Scope &table, bool isCausal) const {
  Tensor weight = table.weight({buckets, heads}, gain / std::sqrt(width));
  std::vector<double> rows;
  for (int64_t distance = -reach; distance <= reach; ++distance)
    rows.push_back(static_cast<double>(findBucket(distance, isCausal)));
  train::Builder &b = table.enter();
  return gather(weight, literal(b, rows, b.getI32Type()))
      .transpose()
      .reshape({heads * std::ssize(rows)});
}

/// Scores are not scaled. The query's smaller fresh weights stand in for that.
Tensor T5::attend(const Scope &scope, Tensor x, const Sequence &queries,
                  Tensor from, const Sequence &keys, bool isCausal,
                  Tensor bias) const {
  int64_t joined = heads * headSize;
  Tensor query = linear(scope["q"], x, joined, width * headSize);
  Tensor key = linear(scope["k"], from, joined, width);
  Tensor value = linear(scope["v"], from, joined, width);
  scope.enter();
  x = attention(query, key, value, queries, keys,
                {.heads = heads,
                 .causal = isCausal,
                 .scale = 1,
                 .dropoutRate = rate,
                 .bias = bias});
  return linear(scope["o"], x, width, joined);
}

Tensor T5::feedForward(const Scope &scope, Tensor x,
                       const Sequence &tokens) const {
  Tensor y =
      activation(linear(scope[isGated ? "wi_0" : "wi"], x, inner, width));
  if (isGated)
    y = y * linear(scope["wi_1"], x, inner, width);
  scope.enter();
  return linear(scope["wo"], dropout(y, tokens.rowKeys, rate), width, inner);
}

/// A decoder attends to `memory`, which is null for the encoder.
Tensor T5::run(const Scope &stack, Tensor words, const Batch &batch,
               Tensor memory) const {
  bool decodes = static_cast<bool>(memory);
  const Sequence &own = decodes ? batch.target : batch;
  stack["embed_tokens"].enter();
  Tensor x = dropout(gather(words, own.inputIds), own.rowKeys, rate);
  // The first layer's bias serves them all.
  Tensor bias = buildBias(
      stack["block.0.layer.0.SelfAttention.relative_attention_bias"], decodes);

  for (int64_t index = 0; index < (decodes ? decoderLayers : encoderLayers);
       ++index) {
    int64_t count = 0;
    auto addSublayer =
        [&](const char *name,
            llvm::function_ref<Tensor(const Scope &, Tensor)> compute) {
          Scope sublayer =
              stack["block"][llvm::Twine(index)]["layer"][llvm::Twine(count++)];
          Tensor y = compute(sublayer[name],
                             sublayer["layer_norm"].rmsNorm(x, epsilon, gain));
          sublayer.enter();
          x = x + dropout(y, own.rowKeys, rate);
        };
    addSublayer("SelfAttention", [&](const Scope &scope, Tensor h) {
      return attend(scope, h, own, h, own, decodes, bias);
    });
    if (decodes)
      addSublayer("EncDecAttention", [&](const Scope &scope, Tensor h) {
        return attend(scope, h, own, memory, batch, /*isCausal=*/false, {});
      });
    addSublayer("DenseReluDense", [&](const Scope &scope, Tensor h) {
      return feedForward(scope, h, own);
    });
    x = layerBoundary(x);
  }
  return dropout(stack["final_layer_norm"].rmsNorm(x, epsilon, gain),
                 own.rowKeys, rate);
}

void T5::build(train::Signature &model) const {
  Batch batch(model, Task::Translate, length);
  setSpecialTokens(model, special);
  Scope root(model, "");

  Tensor words = root["shared"].weight({vocabulary, width}, gain,
                                       {"encoder.embed_tokens.weight",
                                        "decoder.embed_tokens.weight",
                                        isTied ? kHead : ""});
  Tensor memory = run(root["encoder"], words, batch);    // [T, width]
  Tensor x = run(root["decoder"], words, batch, memory); // [U, width]

  Scope head = root["lm_head"];
  head.enter();
  if (scalesOutput)
    x = x * (1 / std::sqrt(width));
  addTranslationOutputs(
      model, batch, x,
      {.weight = isTied ? words : head.weight({vocabulary, width}, gain)});
}

} // namespace

void buildT5(train::Signature &model, const Config &config, const Variant &) {
  T5(config).build(model);
}

} // namespace cogway::models
