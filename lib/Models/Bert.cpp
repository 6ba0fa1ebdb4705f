// BERT, with the defaults, names and initialisation of transformers' BertModel
// and its heads.

#include "cogway/Models/Blocks.h"
#include "cogway/Models/Models.h"
#include "runtime/ABI/Names.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <cmath>

namespace cogway::models {
namespace {

struct Bert {
  Bert(const Config &config, const Variant &variant);

  Tensor dense(const Scope &scope, Tensor x, int64_t outputs) const {
    return scope.linear(x, outputs, deviation, Layout::OutIn);
  }
  Tensor embed(const Scope &embeddings, Tensor words, const Batch &batch) const;
  Tensor addAndNorm(const Scope &output, Tensor x, Tensor residual,
                    const Batch &batch) const;
  Tensor encode(const Scope &layer, Tensor x, const Batch &batch) const;
  Tensor predictTokens(const Scope &head, Tensor x, Tensor words) const;
  Tensor predictClasses(const Scope &root, Tensor x, const Batch &batch) const;
  void build(train::Signature &model) const;

  Variant variant;
  int64_t vocabulary, length, types, width, inner, layers, heads;
  /// The token whose embedding gets no gradient from lookups.
  std::optional<int64_t> padding;
  Activation activation;
  double hiddenDropout, attentionDropout, classifierDropout;
  double epsilon, deviation;
};

Bert::Bert(const Config &config, const Variant &variant)
    : variant(variant),
      vocabulary(config.getCount({"vocab_size"}, 30522, kMostRows)),
      length(config.getCount({"max_position_embeddings"}, 512, kMostRows)),
      types(config.getCount({"type_vocab_size"}, 2, kMostRows)),
      width(config.getCount({"hidden_size"}, 768, kMostWidth)),
      inner(config.getCount({"intermediate_size"}, 3072, kMostRows)),
      layers(config.getCount({"num_hidden_layers"}, 12, kMostLayers)),
      heads(config.getCount({"num_attention_heads"}, 12, kMostWidth)),
      padding(config.getIndex("pad_token_id", 0, vocabulary)),
      activation(getActivation(config, "hidden_act", "gelu")),
      hiddenDropout(config.getRate({"hidden_dropout_prob"}, 0.1)),
      attentionDropout(config.getRate({"attention_probs_dropout_prob"}, 0.1)),
      classifierDropout(config.getRate({"classifier_dropout"}, hiddenDropout)),
      epsilon(config.getScale({"layer_norm_eps"}, 1e-12)),
      deviation(config.getScale({"initializer_range"}, 0.02)) {
  config.refuse("is_decoder");
  config.refuse("add_cross_attention");
  config.requireString("position_embedding_type", "absolute");
  // Releases of transformers differ in which bias an untied head reads.
  if (isMasked(variant.task) && !config.getFlag({"tie_word_embeddings"}, true))
    config.reject("tie_word_embeddings", "is false, which is not supported");
  if (width % heads != 0)
    config.reject("num_attention_heads",
                  fmt::format("is {}, which does not divide 'hidden_size', {}",
                              heads, width));
}

Tensor Bert::embed(const Scope &embeddings, Tensor words,
                   const Batch &batch) const {
  Tensor x = gather(words, batch.inputIds, padding); // [T, width]
  Tensor sentences =
      embeddings["token_type_embeddings"].weight({types, width}, deviation);
  x = x + gather(sentences, batch.tokenTypeIds);
  Tensor places =
      embeddings["position_embeddings"].weight({length, width}, deviation);
  x = x + gather(places, positions(batch));
  x = embeddings["LayerNorm"].layerNorm(x, epsilon);
  embeddings.enter();
  return dropout(x, batch.rowKeys, hiddenDropout);
}

Tensor Bert::addAndNorm(const Scope &output, Tensor x, Tensor residual,
                        const Batch &batch) const {
  x = dense(output["dense"], x, width);
  output.enter();
  x = dropout(x, batch.rowKeys, hiddenDropout) + residual;
  return output["LayerNorm"].layerNorm(x, epsilon);
}

Tensor Bert::encode(const Scope &layer, Tensor x, const Batch &batch) const {
  Scope self = layer["attention.self"];
  Tensor query = dense(self["query"], x, width);
  Tensor key = dense(self["key"], x, width);
  Tensor value = dense(self["value"], x, width);
  self.enter();
  int64_t headSize = width / heads;
  Tensor context = attention(query, key, value, batch, batch,
                             {.heads = heads,
                              .causal = false,
                              .scale = 1 / std::sqrt(headSize),
                              .dropoutRate = attentionDropout});
  x = addAndNorm(layer["attention.output"], context, x, batch);

  Tensor expanded = activation(dense(layer["intermediate.dense"], x, inner));
  return layerBoundary(addAndNorm(layer["output"], expanded, x, batch));
}

/// From the rows of the predictions to their logits.
Tensor Bert::predictTokens(const Scope &head, Tensor x, Tensor words) const {
  x = activation(dense(head["transform.dense"], x, width));
  x = head["transform.LayerNorm"].layerNorm(x, epsilon);
  return project(x, words,
                 head.bias(vocabulary, "cls.predictions.decoder.bias"),
                 Layout::OutIn);
}

/// From the rows of all tokens to the logits of each example.
Tensor Bert::predictClasses(const Scope &root, Tensor x,
                            const Batch &batch) const {
  Scope pooler = root[kEncoder]["pooler"];
  pooler.enter();
  x = tanh(dense(pooler["dense"], firstRows(x, batch), width));
  if (variant.task == Task::BertPretrain)
    return dense(root["cls.seq_relationship"], x, 2);
  x = dropout(x, firstRows(batch.rowKeys, batch), classifierDropout);
  return dense(root["classifier"], x, variant.classCount);
}

void Bert::build(train::Signature &model) const {
  bool masks = isMasked(variant.task);
  Batch batch(model, variant.task);
  Scope root(model, kEncoder, variant.truncatesWeights);
  Scope body = root[kEncoder];

  Tensor words = body["embeddings.word_embeddings"].weight(
      {vocabulary, width}, deviation,
      llvm::StringRef(masks ? "cls.predictions.decoder.weight" : ""));
  Tensor x = embed(body["embeddings"], words, batch);
  for (int64_t layer = 0; layer < layers; ++layer)
    x = encode(body["encoder.layer"][llvm::Twine(layer)], x, batch);

  Tensor tokenLogits;
  if (masks) {
    Scope head = root["cls.predictions"];
    head.enter();
    tokenLogits = predictTokens(head, gather(x, batch.predictionRows), words);
  }
  addEncoderOutputs(model, batch, tokenLogits,
                    batch.exampleLabels ? predictClasses(root, x, batch)
                                        : Tensor());
}

} // namespace

void buildBert(train::Signature &model, const Config &config,
               const Variant &variant) {
  Bert(config, variant).build(model);
}

bool isTensorFlowBert(const Config &config) {
  if (config.has("model_type") || config.has("architectures"))
    return false;
  return config.getPath().filename() == kTensorFlowConfigFile ||
         config.has("type_vocab_size") || config.has("hidden_dropout_prob") ||
         config.has("attention_probs_dropout_prob");
}

void translateTensorFlowBert(Config &config) {
  if (!config.has("vocab_size"))
    config.reject("vocab_size", "is missing");
  int64_t width = config.getCount({"hidden_size"}, 768, kMostWidth);
  if (int64_t size = config.getCount({"embedding_size"}, width, kMostWidth);
      size != width)
    config.reject("embedding_size",
                  fmt::format("is {}, but must equal 'hidden_size', {}: "
                              "transformers' BERT has no projection between "
                              "them, so it could not load the result",
                              size, width));

  config.set("model_type", "bert");
  config.set("architectures", nlohmann::json::array({"BertForPreTraining"}));
  config.set("type_vocab_size",
             config.getCount({"type_vocab_size"}, 16, kMostRows));
  config.set("layer_norm_eps", 1e-12);
  config.set("pad_token_id", nullptr);
  if (config.getString({"hidden_act"}, "gelu") == "gelu")
    config.set("hidden_act", "gelu_pytorch_tanh");
}

} // namespace cogway::models
