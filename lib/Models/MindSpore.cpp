// The translation Transformer of MindSpore's model zoo, with its config's keys
// and defaults. Its parameters have BART's names.

#include "cogway/Models/Models.h"
#include "lib/Models/EncoderDecoder.h"
#include "lib/Models/Heads.h"

#include <cmath>

namespace cogway::models {

static EncoderDecoder readLayers(const Config &config) {
  EncoderDecoder layers{};
  layers.width = config.getCount({"hidden_size"}, 1024, kMostWidth);
  if (layers.width % 2 != 0 || layers.width < 4)
    config.reject("hidden_size", "must be even, and at least 4");
  layers.encoder = layers.decoder = {
      config.getCount({"num_hidden_layers"}, 6, kMostLayers),
      getHeads(config, {"num_attention_heads"}, 16, layers.width),
      config.getCount({"intermediate_size"}, 4096, kMostRows)};
  layers.activation = getActivation(config, "hidden_act", "relu");
  layers.residualDropout = layers.activationDropout =
      config.getRate({"hidden_dropout_prob"}, 0.2);
  layers.attentionDropout =
      config.getRate({"attention_probs_dropout_prob"}, 0.2);
  layers.epsilon = 1e-7;
  layers.normsFirst = true;
  return layers;
}

void buildMindSporeTransformer(train::Signature &model, const Config &config,
                               const Variant &) {
  EncoderDecoder layers = readLayers(config);
  int64_t width = layers.width;
  int64_t vocabulary = config.getCount({"vocab_size"}, 36560, kMostRows);
  Batch batch(model, Task::Translate,
              config.getCount({"max_position_embeddings"}, 128, kMostRows));
  setSpecialTokens(model,
                   readSpecialTokens(config, vocabulary,
                                     {.decoderStart = 1, .end = 2, .pad = 0}));
  Scope body = Scope(model, "model")["model"];

  Tensor words =
      body["shared"].weight({vocabulary, width}, 1 / std::sqrt(width));
  auto embed = [&](const Sequence &tokens) {
    body["shared"].enter();
    Tensor x = gather(words, tokens.inputIds) * std::sqrt(width);
    x = x + sinusoids(positions(tokens), width, width / 2 - 1);
    return dropout(x, tokens.rowKeys, layers.residualDropout);
  };
  Tensor memory =
      layers.run(body["encoder"], layers.encoder, embed(batch), batch);
  Tensor x = layers.run(body["decoder"], layers.decoder, embed(batch.target),
                        batch, memory);

  body["lm_head"].enter();
  batch.labelCount = batch.labelCount + 1e-5;
  addTranslationOutputs(model, batch, x,
                        {.weight = words,
                         .smoothing = config.getRate({"label_smoothing"}, 0.1),
                         .sparesLabel = true});
}

} // namespace cogway::models
