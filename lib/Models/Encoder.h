// The Transformer encoder that BERT, RoBERTa and DistilBERT share.

#ifndef COGWAY_LIB_MODELS_ENCODER_H
#define COGWAY_LIB_MODELS_ENCODER_H

#include "cogway/Models/Blocks.h"
#include "cogway/Models/Models.h"

namespace cogway::models {

/// A family reads its config into this, and supplies its heads.
class Encoder {
public:
  virtual ~Encoder() = default;

  void build(train::Signature &model) const;

protected:
  /// What ends a sublayer: a projection in `module`, and a norm in the layer.
  struct Ending {
    const char *module, *projection, *norm;
  };
  /// The modules of the layers. The defaults are BERT's.
  struct Names {
    const char *layers = "encoder.layer";
    const char *attention = "attention.self";
    const char *query = "query", *key = "key", *value = "value";
    Ending attended{"attention.output", "dense", "attention.output.LayerNorm"};
    const char *expansion = "intermediate.dense";
    Ending expanded{"output", "dense", "output.LayerNorm"};
  };

  /// `base` holds all parameters but the heads'. `decoder` is the masked-LM
  /// head's name for the embedding.
  Encoder(const Config &config, const Variant &variant, const char *base,
          const char *decoder);

  /// Reads the keys as BERT spells them, given two of their defaults.
  void readBertKeys(const Config &config, int64_t usualVocabulary,
                    int64_t usualPadding);

  Tensor dense(const Scope &scope, Tensor x, int64_t outputs) const {
    return scope.linear(x, outputs, deviation, Layout::OutIn);
  }

  /// Each token's row of the table of positions.
  virtual Tensor embedPositions(Tensor table, const Batch &batch) const {
    return gather(table, positions(batch));
  }
  /// From the rows of all tokens to the logits of the predictions.
  virtual Tensor predictTokens(const Scope &root, Tensor x, Tensor words,
                               const Batch &batch) const = 0;
  /// From the same to the logits of each example.
  virtual Tensor predictExamples(const Scope &root, Tensor x,
                                 const Batch &batch) const = 0;

  Variant variant;
  const char *base, *decoder;
  Names names;
  int64_t vocabulary = 0, length = 0, width = 0, inner = 0;
  int64_t layers = 0, heads = 0;
  /// 0 if tokens have no types.
  int64_t types = 0;
  /// The token whose embedding gets no gradient from lookups.
  std::optional<int64_t> padding;
  Activation activation = nullptr;
  /// That of the probabilities, and that of attention's projected output.
  double attentionDropout = 0, attendedDropout = 0;
  double hiddenDropout = 0, classifierDropout = 0;
  double epsilon = 1e-12, deviation;

private:
  Tensor embed(const Scope &embeddings, Tensor words, const Batch &batch) const;
  Tensor encode(const Scope &layer, Tensor x, const Batch &batch) const;
};

} // namespace cogway::models

#endif // COGWAY_LIB_MODELS_ENCODER_H
