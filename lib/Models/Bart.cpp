// BART and Marian, with the defaults, names and initialisation of transformers'
// BartForConditionalGeneration and MarianMTModel. They differ only in how they
// embed positions.

#include "cogway/Models/Models.h"
#include "lib/Models/EncoderDecoder.h"
#include "lib/Models/Heads.h"

#include <fmt/core.h>

#include <cmath>

namespace cogway::models {
namespace {

enum class Flavour : uint8_t { Bart, Marian };

struct Bart : EncoderDecoder {
  Bart(const Config &config, Flavour flavour);

  Tensor embed(const Scope &stack, Tensor words, const Sequence &tokens) const;
  void build(train::Signature &model) const;

  bool isMarian;
  int64_t vocabulary, targetVocabulary, length;
  double initialDeviation;
  bool scalesEmbedding, sharesEmbedding;
  runtime::SpecialTokens special;
};

Bart::Bart(const Config &config, Flavour flavour)
    : EncoderDecoder{}, isMarian(flavour == Flavour::Marian),
      vocabulary(
          config.getCount({"vocab_size"}, isMarian ? 58101 : 50265, kMostRows)),
      targetVocabulary(vocabulary),
      length(config.getCount({"max_position_embeddings"}, 1024, kMostRows)),
      initialDeviation(config.getScale({"init_std"}, 0.02)),
      scalesEmbedding(config.getFlag({"scale_embedding"}, false)),
      sharesEmbedding(
          !isMarian ||
          config.getFlag({"share_encoder_decoder_embeddings"}, true)) {
  width = config.getCount({"d_model", "hidden_size"}, 1024, kMostWidth);
  for (auto [stack, name] :
       {std::pair(&encoder, "encoder"), std::pair(&decoder, "decoder")}) {
    auto key = [name](const char *end) {
      return fmt::format("{}_{}", name, end);
    };
    *stack = {config.getCount({key("layers")}, 12, kMostLayers),
              getHeads(config, {key("attention_heads")}, 16, width),
              config.getCount({key("ffn_dim")}, 4096, kMostRows)};
    if (config.getRate({key("layerdrop")}, 0) > 0)
      config.reject(key("layerdrop"), "is above 0, which is not supported");
  }
  activation = getActivation(config, "activation_function", "gelu");
  residualDropout = config.getRate({"dropout"}, 0.1);
  attentionDropout = config.getRate({"attention_dropout"}, 0);
  activationDropout = config.getRate({"activation_dropout"}, 0);
  epsilon = 1e-5;
  deviation = initialDeviation;
  attentionHasBiases = true;

  if (!config.getFlag({"tie_word_embeddings"}, true))
    config.reject("tie_word_embeddings", "is false, which is not supported");
  if (isMarian && width % 2 != 0)
    config.reject("d_model", "is odd, which is not supported");
  if (!sharesEmbedding)
    targetVocabulary =
        config.getCount({"decoder_vocab_size"}, vocabulary, kMostRows);
  special = readSpecialTokens(
      config, targetVocabulary,
      isMarian ? runtime::SpecialTokens{.decoderStart = 58100,
                                        .end = 0,
                                        .pad = 58100}
               : runtime::SpecialTokens{
                     .decoderStart = 2, .begin = 0, .end = 2, .pad = 1});
}

Tensor Bart::embed(const Scope &stack, Tensor words,
                   const Sequence &tokens) const {
  // BART never reads the first two rows of its table of positions.
  constexpr int64_t kOffset = 2;
  stack["embed_tokens"].enter();
  Tensor x = gather(words, tokens.inputIds,
                    special.pad < 0 ? std::nullopt
                                    : std::optional<int64_t>(special.pad));
  if (scalesEmbedding)
    x = x * std::sqrt(width);
  Scope places = stack["embed_positions"];
  if (isMarian) {
    places.enter();
    x = x + sinusoids(positions(tokens), width, width / 2);
  } else {
    Tensor table = places.weight({length + kOffset, width}, initialDeviation);
    x = x + gather(table, positions(tokens) + kOffset);
    x = stack["layernorm_embedding"].layerNorm(x, epsilon);
  }
  return dropout(x, tokens.rowKeys, residualDropout);
}

void Bart::build(train::Signature &model) const {
  Batch batch(model, Task::Translate, length);
  setSpecialTokens(model, special);
  Scope root(model, "model");
  Scope body = root["model"];

  Tensor sourceWords, targetWords;
  if (sharesEmbedding) {
    sourceWords = targetWords = body["shared"].weight(
        {vocabulary, width}, initialDeviation,
        {"model.encoder.embed_tokens.weight",
         "model.decoder.embed_tokens.weight", "lm_head.weight"});
  } else {
    sourceWords = body["encoder"]["embed_tokens"].weight({vocabulary, width},
                                                         initialDeviation);
    targetWords = body["decoder"]["embed_tokens"].weight(
        {targetVocabulary, width}, initialDeviation, {"lm_head.weight"});
  }

  Tensor x = embed(body["encoder"], sourceWords, batch); // [T, width]
  Tensor memory = run(body["encoder"], encoder, x, batch);
  x = embed(body["decoder"], targetWords, batch.target); // [U, width]
  x = run(body["decoder"], decoder, x, batch, memory);

  Tensor bias = root.frozenZeros("final_logits_bias", {1, targetVocabulary});
  root["lm_head"].enter();
  addTranslationOutputs(
      model, batch, x,
      {.weight = targetWords, .bias = bias.reshape({targetVocabulary})});
}

} // namespace

void buildBart(train::Signature &model, const Config &config, const Variant &) {
  Bart(config, Flavour::Bart).build(model);
}

void buildMarian(train::Signature &model, const Config &config,
                 const Variant &) {
  Bart(config, Flavour::Marian).build(model);
}

} // namespace cogway::models
