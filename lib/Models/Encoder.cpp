#include "lib/Models/Encoder.h"

#include "lib/Models/Heads.h"

#include <cmath>

namespace cogway::models {

Encoder::Encoder(const Config &config, const Variant &variant, const char *base,
                 const char *decoder)
    : variant(variant), base(base), decoder(decoder),
      deviation(config.getScale({"initializer_range"}, 0.02)) {
  // Releases of transformers differ in which bias an untied head reads.
  if (isMasked(variant.task) && !config.getFlag({"tie_word_embeddings"}, true))
    config.reject("tie_word_embeddings", "is false, which is not supported");
}

void Encoder::readBertKeys(const Config &config, int64_t usualVocabulary,
                           int64_t usualPadding) {
  vocabulary = config.getCount({"vocab_size"}, usualVocabulary, kMostRows);
  length = config.getCount({"max_position_embeddings"}, 512, kMostRows);
  types = config.getCount({"type_vocab_size"}, 2, kMostRows);
  width = config.getCount({"hidden_size"}, 768, kMostWidth);
  inner = config.getCount({"intermediate_size"}, 3072, kMostRows);
  layers = config.getCount({"num_hidden_layers"}, 12, kMostLayers);
  heads = getHeads(config, {"num_attention_heads"}, 12, width);
  padding = config.getIndex("pad_token_id", usualPadding, vocabulary);
  activation = getActivation(config, "hidden_act", "gelu");
  hiddenDropout = attendedDropout =
      config.getRate({"hidden_dropout_prob"}, 0.1);
  attentionDropout = config.getRate({"attention_probs_dropout_prob"}, 0.1);
  classifierDropout = config.getRate({"classifier_dropout"}, hiddenDropout);
  epsilon = config.getScale({"layer_norm_eps"}, 1e-12);
  config.refuse("is_decoder");
  config.refuse("add_cross_attention");
  config.requireString("position_embedding_type", "absolute");
}

Tensor Encoder::embed(const Scope &embeddings, Tensor words,
                      const Batch &batch) const {
  Tensor x = gather(words, batch.inputIds, padding); // [T, width]
  if (types > 0) {
    Tensor sentences =
        embeddings["token_type_embeddings"].weight({types, width}, deviation);
    x = x + gather(sentences, batch.tokenTypeIds);
  }
  Tensor places =
      embeddings["position_embeddings"].weight({length, width}, deviation);
  x = x + embedPositions(places, batch);
  x = embeddings["LayerNorm"].layerNorm(x, epsilon);
  embeddings.enter();
  return dropout(x, batch.rowKeys, hiddenDropout);
}

Tensor Encoder::encode(const Scope &layer, Tensor x, const Batch &batch) const {
  auto addAndNorm = [&](const Ending &ending, Tensor y, double rate) {
    Scope module = layer[ending.module];
    y = dense(module[ending.projection], y, width);
    module.enter();
    return layer[ending.norm].layerNorm(dropout(y, batch.rowKeys, rate) + x,
                                        epsilon);
  };

  Scope self = layer[names.attention];
  Tensor query = dense(self[names.query], x, width);
  Tensor key = dense(self[names.key], x, width);
  Tensor value = dense(self[names.value], x, width);
  self.enter();
  int64_t headSize = width / heads;
  Tensor context = attention(query, key, value, batch, batch,
                             {.heads = heads,
                              .causal = false,
                              .scale = 1 / std::sqrt(headSize),
                              .dropoutRate = attentionDropout});
  x = addAndNorm(names.attended, context, attendedDropout);

  Tensor expanded = activation(dense(layer[names.expansion], x, inner));
  return layerBoundary(addAndNorm(names.expanded, expanded, hiddenDropout));
}

void Encoder::build(train::Signature &model) const {
  bool masks = isMasked(variant.task);
  Batch batch(model, variant.task);
  Scope root(model, base, variant.truncatesWeights);
  Scope body = root[base];

  Tensor words = body["embeddings.word_embeddings"].weight(
      {vocabulary, width}, deviation, llvm::StringRef(masks ? decoder : ""));
  Tensor x = embed(body["embeddings"], words, batch);
  for (int64_t layer = 0; layer < layers; ++layer)
    x = encode(body[names.layers][llvm::Twine(layer)], x, batch);

  if (masks) {
    Tensor logits = predictTokens(root, x, words, batch);
    addMaskedOutputs(model, batch, logits,
                     batch.exampleLabels ? predictExamples(root, x, batch)
                                         : Tensor());
  } else if (variant.task == Task::ClassifyTokens) {
    Scope classifier = root["classifier"];
    classifier.enter();
    x = dropout(x, batch.rowKeys, classifierDropout);
    addClassifierOutputs(model, batch,
                         dense(classifier, x, variant.classCount));
  } else {
    addClassifierOutputs(model, batch, predictExamples(root, x, batch));
  }
}

} // namespace cogway::models
