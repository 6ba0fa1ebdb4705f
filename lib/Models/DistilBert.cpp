// DistilBERT, with the defaults, names and initialisation of transformers'
// DistilBertModel and its heads.

#include "lib/Models/Encoder.h"

namespace cogway::models {
namespace {

class DistilBert final : public Encoder {
public:
  DistilBert(const Config &config, const Variant &variant)
      : Encoder(config, variant, kDistilBert, "vocab_projector.weight"),
        poolerDropout(config.getRate({"seq_classif_dropout"}, 0.2)) {
    names = {.layers = "transformer.layer",
             .attention = "attention",
             .query = "q_lin",
             .key = "k_lin",
             .value = "v_lin",
             .attended = {"attention", "out_lin", "sa_layer_norm"},
             .expansion = "ffn.lin1",
             .expanded = {"ffn", "lin2", "output_layer_norm"}};
    vocabulary = config.getCount({"vocab_size"}, 30522, kMostRows);
    length = config.getCount({"max_position_embeddings"}, 512, kMostRows);
    width = config.getCount({"dim", "hidden_size"}, 768, kMostWidth);
    inner = config.getCount({"hidden_dim"}, 3072, kMostRows);
    layers = config.getCount({"n_layers", "num_hidden_layers"}, 6, kMostLayers);
    heads = getHeads(config, {"n_heads", "num_attention_heads"}, 12, width);
    padding = config.getIndex("pad_token_id", 0, vocabulary);
    activation = getActivation(config, "activation", "gelu");
    hiddenDropout = classifierDropout = config.getRate({"dropout"}, 0.1);
    attentionDropout = config.getRate({"attention_dropout"}, 0.1);
  }

private:
  Tensor predictTokens(const Scope &root, Tensor x, Tensor words,
                       const Batch &batch) const override {
    Scope transform = root["vocab_transform"];
    transform.enter();
    x = activation(dense(transform, gather(x, batch.predictionRows), width));
    x = root["vocab_layer_norm"].layerNorm(x, epsilon);
    return project(x, words, root["vocab_projector"].bias(vocabulary),
                   Layout::OutIn);
  }

  Tensor predictExamples(const Scope &root, Tensor x,
                         const Batch &batch) const override {
    Scope pooler = root["pre_classifier"];
    pooler.enter();
    x = relu(dense(pooler, firstRows(x, batch), width));
    x = dropout(x, firstRows(batch.rowKeys, batch), poolerDropout);
    return dense(root["classifier"], x, variant.classCount);
  }

  double poolerDropout;
};

} // namespace

void buildDistilBert(train::Signature &model, const Config &config,
                     const Variant &variant) {
  DistilBert(config, variant).build(model);
}

} // namespace cogway::models
