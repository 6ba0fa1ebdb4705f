// The names by which the runtime finds a program's entry points, ports and
// dimensions.

#ifndef COGWAY_RUNTIME_ABI_NAMES_H
#define COGWAY_RUNTIME_ABI_NAMES_H

#include <cstdint>

namespace cogway::abi {

/// A label that is not scored.
inline constexpr int32_t kIgnoredLabel = -100;

namespace task {
inline constexpr const char *kCausalLM = "causal-lm";
inline constexpr const char *kMaskedLM = "masked-lm";
/// Masked LM, and whether an example's second sentence follows its first.
inline constexpr const char *kBertPretrain = "bert-pretrain";
inline constexpr const char *kClassify = "classify";
} // namespace task

namespace entry {
/// Draws fresh parameters from `seed`.
inline constexpr const char *kInit = "init";
/// A whole optimizer step on one batch. A program has either this, or
/// `accumulate` and `update`.
inline constexpr const char *kStep = "step";
/// Adds one micro-batch's gradients to the accumulators.
inline constexpr const char *kAccumulate = "accumulate";
/// Applies the accumulated gradients, and zeroes them.
inline constexpr const char *kUpdate = "update";
/// The loss without dropout.
inline constexpr const char *kEval = "eval";
/// The logits of each example's next token. Optional.
inline constexpr const char *kDecode = "decode";
} // namespace entry

namespace dimension {
/// Examples in the micro-batch.
inline constexpr const char *kExamples = "B";
/// Tokens in its longest example.
inline constexpr const char *kLongest = "S";
/// Tokens in all of its examples.
inline constexpr const char *kTokens = "T";
/// Scored positions in all of its examples, for the masked tasks.
inline constexpr const char *kPredictions = "P";
} // namespace dimension

/// An entry point has only the inputs that it reads. Per-token inputs are
/// either ragged, `[T]`, or padded on the right, `[B, S]`.
namespace input {
/// i32 per token; padded with 0.
inline constexpr const char *kInputIds = "input_ids";
/// i32 per token: which sentence it is in; padded with 0.
inline constexpr const char *kTokenTypeIds = "token_type_ids";
/// i32 per token, for `causal-lm`, unshifted; padded with `kIgnoredLabel`.
inline constexpr const char *kLabels = "labels";
/// i32 per token: a hash of the seed, the step, the example's index in the
/// global batch and the token's position. Dropout masks derive from it.
inline constexpr const char *kRowKeys = "row_keys";
/// i32[B + 1]: where each example starts, then T.
inline constexpr const char *kSegments = "segments";
/// i32[P]: the scored tokens, as rows of the ragged micro-batch.
inline constexpr const char *kPredictionRows = "prediction_rows";
/// i32[P] and f32[P]: their true ids, and their weights in the loss.
inline constexpr const char *kPredictionLabels = "prediction_labels";
inline constexpr const char *kPredictionWeights = "prediction_weights";
/// f32: the scored tokens in the global batch, each counted by its weight, or 1
/// if there are none.
inline constexpr const char *kLabelCount = "label_count";
/// i32[B]: each example's class, or its next-sentence label.
inline constexpr const char *kExampleLabels = "example_labels";
/// f32: the examples in the global batch.
inline constexpr const char *kExampleCount = "example_count";
/// i32.
inline constexpr const char *kSeed = "seed";
/// f32 each. A clip norm of 0 turns clipping off.
inline constexpr const char *kLearningRate = "learning_rate";
inline constexpr const char *kWeightDecay = "weight_decay";
inline constexpr const char *kClipNorm = "clip_norm";
} // namespace input

namespace output {
/// f32: this micro-batch's share of the global batch's loss.
inline constexpr const char *kLoss = "loss";
/// Optional shares of the same kind, which come with the loss: the loss and
/// accuracy of the terms divided by `label_count`, and by `example_count`.
inline constexpr const char *kLabelLoss = "label_loss";
inline constexpr const char *kLabelAccuracy = "label_accuracy";
inline constexpr const char *kExampleLoss = "example_loss";
inline constexpr const char *kExampleAccuracy = "example_accuracy";
/// f32, before clipping. If it is not finite, the update has changed nothing.
inline constexpr const char *kGradNorm = "grad_norm";
/// f32[B, classes].
inline constexpr const char *kNextLogits = "next_logits";
} // namespace output

} // namespace cogway::abi

#endif // COGWAY_RUNTIME_ABI_NAMES_H
