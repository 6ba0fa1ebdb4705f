// BERT, with the defaults, names and initialisation of transformers' BertModel
// and its heads.

#include "lib/Models/Encoder.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace cogway::models {
namespace {

class Bert final : public Encoder {
public:
  Bert(const Config &config, const Variant &variant)
      : Encoder(config, variant, kBert, "cls.predictions.decoder.weight") {
    readBertKeys(config, 30522, 0);
  }

private:
  Tensor predictTokens(const Scope &root, Tensor x, Tensor words,
                       const Batch &batch) const override {
    Scope head = root["cls.predictions"];
    head.enter();
    x = gather(x, batch.predictionRows);
    x = activation(dense(head["transform.dense"], x, width));
    x = head["transform.LayerNorm"].layerNorm(x, epsilon);
    return project(x, words,
                   head.bias(vocabulary, "cls.predictions.decoder.bias"),
                   Layout::OutIn);
  }

  Tensor predictExamples(const Scope &root, Tensor x,
                         const Batch &batch) const override {
    Scope pooler = root[base]["pooler"];
    pooler.enter();
    x = tanh(dense(pooler["dense"], firstRows(x, batch), width));
    if (variant.task == Task::BertPretrain)
      return dense(root["cls.seq_relationship"], x, 2);
    x = dropout(x, firstRows(batch.rowKeys, batch), classifierDropout);
    return dense(root["classifier"], x, variant.classCount);
  }
};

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
