// The names by which the runtime finds a program's entry points, ports and
// dimensions.

#ifndef COGWAY_RUNTIME_ABI_NAMES_H
#define COGWAY_RUNTIME_ABI_NAMES_H

#include <cstdint>

namespace cogway::abi {

/// A label that is not scored.
inline constexpr int32_t kIgnoredLabel = -100;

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
} // namespace dimension

/// An entry point has only the inputs that it reads. Per-token inputs are
/// either ragged, `[T]`, or padded on the right, `[B, S]`.
namespace input {
/// i32 per token; padded with 0.
inline constexpr const char *kInputIds = "input_ids";
/// i32 per token, unshifted; padded with `kIgnoredLabel`.
inline constexpr const char *kLabels = "labels";
/// i32 per token: a hash of the seed, the step, the example's index in the
/// global batch and the token's position. Dropout masks derive from it.
inline constexpr const char *kRowKeys = "row_keys";
/// i32[B + 1]: where each example starts, then T.
inline constexpr const char *kSegments = "segments";
/// f32: scored labels in the global batch, or 1 if there are none.
inline constexpr const char *kLabelCount = "label_count";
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
/// f32, before clipping. If it is not finite, the update has changed nothing.
inline constexpr const char *kGradNorm = "grad_norm";
/// f32[B, classes].
inline constexpr const char *kNextLogits = "next_logits";
} // namespace output

} // namespace cogway::abi

#endif // COGWAY_RUNTIME_ABI_NAMES_H
