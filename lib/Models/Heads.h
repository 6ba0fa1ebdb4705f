// From a model's last values to the results of each task.

#ifndef COGWAY_LIB_MODELS_HEADS_H
#define COGWAY_LIB_MODELS_HEADS_H

#include "cogway/Models/Blocks.h"

namespace cogway::models {

/// A language model's output layer, and how its loss is smoothed.
struct Head {
  /// `[vocabulary, width]`, and perhaps `[vocabulary]`.
  Tensor weight, bias{};
  double smoothing = 0;
  bool sparesLabel = false;
};

/// Adds the results of a causal language model, given its last hidden states
/// and the `[vocabulary, width]` weight of its head.
void addCausalOutputs(train::Signature &model, const Batch &batch,
                      Tensor hidden, Tensor head);

/// The same for a translation, given the decoder's last hidden states.
void addTranslationOutputs(train::Signature &model, const Batch &batch,
                           Tensor hidden, const Head &head);

/// The same for the masked tasks, given the logits of the predictions.
/// `sentenceLogits` is null, except for `bert-pretrain`.
void addMaskedOutputs(train::Signature &model, const Batch &batch,
                      Tensor tokenLogits, Tensor sentenceLogits);

/// The same for `classify`, `regress` and `classify-tokens`.
void addClassifierOutputs(train::Signature &model, const Batch &batch,
                          Tensor logits);

} // namespace cogway::models

#endif // COGWAY_LIB_MODELS_HEADS_H
