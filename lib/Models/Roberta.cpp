// RoBERTa and XLM-RoBERTa, with the defaults, names and initialisation of
// transformers' RobertaModel and its heads.

#include "lib/Models/Encoder.h"

#include <fmt/core.h>

namespace cogway::models {
namespace {

class Roberta final : public Encoder {
public:
  Roberta(const Config &config, const Variant &variant, int64_t usualVocabulary)
      : Encoder(config, variant, kRoberta, "lm_head.decoder.weight") {
    readBertKeys(config, usualVocabulary, 1);
    if (!padding)
      config.reject("pad_token_id", "is null, but positions count from it");
    offset = *padding + 1;
    if (length <= offset)
      config.reject("max_position_embeddings",
                    fmt::format("is {}, but the first position is {}, the one "
                                "after 'pad_token_id'",
                                length, offset));
  }

private:
  /// Positions count from after the padding id, and skip any padding token in
  /// the text, which has that id as its position.
  Tensor embedPositions(Tensor table, const Batch &batch) const override {
    train::Builder &b = table.getBuilder();
    train::Shape window{batch.inputIds.getShape()[0],
                        getSegmentsType(batch).getLongest()}; // [T, S]
    Tensor position = positions(batch), back = iota(b, window, 1);
    Tensor earlier = gather(batch.inputIds, iota(b, window, 0) - back);
    Tensor isSkipped =
        equal(earlier, offset - 1) & (back <= position.spread(window));
    Tensor skipped = rowSum(isSkipped).cast(position.getElement());
    Tensor row = gather(position + offset, iota(b, window[0], 0) - skipped);
    row = select(equal(batch.inputIds, offset - 1), offset - 1, row);
    return gather(table, row, padding);
  }

  Tensor predictTokens(const Scope &root, Tensor x, Tensor words,
                       const Batch &batch) const override {
    Scope head = root["lm_head"];
    head.enter();
    x = gelu(dense(head["dense"], gather(x, batch.predictionRows), width));
    x = head["layer_norm"].layerNorm(x, epsilon);
    return project(x, words, head.bias(vocabulary, "lm_head.decoder.bias"),
                   Layout::OutIn);
  }

  Tensor predictExamples(const Scope &root, Tensor x,
                         const Batch &batch) const override {
    Scope head = root["classifier"];
    head.enter();
    Tensor keys = firstRows(batch.rowKeys, batch);
    x = dropout(firstRows(x, batch), keys, classifierDropout);
    x = dropout(tanh(dense(head["dense"], x, width)), keys, classifierDropout);
    return dense(head["out_proj"], x, variant.classCount);
  }

  /// The first token's position.
  int64_t offset;
};

} // namespace

void buildRoberta(train::Signature &model, const Config &config,
                  const Variant &variant) {
  Roberta(config, variant, 50265).build(model);
}

void buildXLMRoberta(train::Signature &model, const Config &config,
                     const Variant &variant) {
  Roberta(config, variant, 30522).build(model);
}

} // namespace cogway::models
