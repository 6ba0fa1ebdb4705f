// The Transformer with an encoder and a decoder, with BART's names.

#ifndef COGWAY_LIB_MODELS_ENCODERDECODER_H
#define COGWAY_LIB_MODELS_ENCODERDECODER_H

#include "cogway/Models/Blocks.h"

namespace cogway::models {

/// A family reads its config into this, and supplies the two stacks' inputs.
struct EncoderDecoder {
  struct Stack {
    int64_t layers, heads, inner;
  };

  /// Runs the layers of `stack` on `x`. A decoder attends to `memory`, which is
  /// null for an encoder.
  Tensor run(const Scope &scope, const Stack &stack, Tensor x,
             const Batch &batch, Tensor memory = {}) const;

  int64_t width;
  Stack encoder, decoder;
  Activation activation;
  double residualDropout, attentionDropout, activationDropout;
  double epsilon;
  /// That of fresh matrices. Without it they are uniform, as Glorot's are.
  std::optional<double> deviation;
  /// Whether a norm comes before each sublayer and ends each stack, rather than
  /// following each residual sum.
  bool normsFirst;
  bool attentionHasBiases;

private:
  Tensor linear(const Scope &scope, Tensor x, int64_t outputs,
                bool hasBias) const;
  Tensor attend(const Scope &scope, const Stack &stack, Tensor x,
                const Sequence &queries, Tensor from, const Sequence &keys,
                bool causal) const;
};

} // namespace cogway::models

#endif // COGWAY_LIB_MODELS_ENCODERDECODER_H
