// The names by which the runtime finds a program's entry points, ports and
// dimensions.

#ifndef COGWAY_RUNTIME_ABI_NAMES_H
#define COGWAY_RUNTIME_ABI_NAMES_H

#include "runtime/ABI/Indices.h"

#include <array>
#include <cstdint>
#include <string_view>

namespace cogway::abi {

namespace task {
inline constexpr const char *kCausalLM = "causal-lm";
inline constexpr const char *kMaskedLM = "masked-lm";
/// Masked LM, and whether an example's second sentence follows its first.
inline constexpr const char *kBertPretrain = "bert-pretrain";
inline constexpr const char *kClassify = "classify";
/// A number for each example, under the squared error.
inline constexpr const char *kRegress = "regress";
/// A class for each token.
inline constexpr const char *kClassifyTokens = "classify-tokens";
/// An encoder reads a source, and a decoder predicts its target.
inline constexpr const char *kTranslate = "translate";
/// The model names its own fields of the data.
inline constexpr const char *kCustom = "custom";
} // namespace task

/// The values of `--clip`.
namespace clip {
inline constexpr const char *kGlobalNorm = "global-norm";
inline constexpr const char *kTensorNorm = "tensor-norm";
inline constexpr const char *kValue = "value";
inline constexpr std::array<std::string_view, 3> kAll{kGlobalNorm, kTensorNorm,
                                                      kValue};
} // namespace clip

/// The values of `--decay`.
namespace decay {
inline constexpr const char *kDecoupled = "decoupled";
inline constexpr const char *kL1 = "l1";
inline constexpr const char *kL2 = "l2";
} // namespace decay

namespace entry {
/// Draws fresh parameters from `seed`.
inline constexpr const char *kInit = "init";
/// A whole optimizer step on one micro-batch. If the program also has
/// `accumulate`, it is the batch's last. A program has either this, or
/// `accumulate` and `update`.
inline constexpr const char *kStep = "step";
/// The same without compression, for the steps before DGC begins.
inline constexpr const char *kDenseStep = "dense_step";
/// Adds one micro-batch's gradients to the accumulators.
inline constexpr const char *kAccumulate = "accumulate";
/// Applies the accumulated gradients, and zeroes them.
inline constexpr const char *kUpdate = "update";
/// The loss without dropout.
inline constexpr const char *kEval = "eval";
/// `logits`, without dropout and from no labels. Optional.
inline constexpr const char *kPredict = "predict";
/// The logits of each example's next token. Optional.
inline constexpr const char *kDecode = "decode";
/// The same after one more token for each hypothesis. Optional: with it,
/// `decode` fills the cache, with the first rows for the tokens that it is
/// given.
inline constexpr const char *kExtend = "extend";
/// The rows of tables that a micro-batch of training or evaluation will read.
inline constexpr const char *kStepLookups = "step_lookups";
inline constexpr const char *kEvalLookups = "eval_lookups";
/// On a server, this and a number from 0: the parts of the sums that `update`
/// needs from all servers. Each may need the totals of those before it.
inline constexpr const char *kMeasure = "measure";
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
/// For `translate`, where `S` and `T` are the sources': tokens in the longest
/// target, and in all targets.
inline constexpr const char *kLongestTarget = "L";
inline constexpr const char *kTargetTokens = "U";
/// For `decode` and `extend`: the examples, in place of `B`.
inline constexpr const char *kPrompts = "N";
/// For `extend`: the hypotheses, the most that one example has, and the tokens
/// that they attend to in all.
inline constexpr const char *kHypotheses = "H";
inline constexpr const char *kBeams = "W";
inline constexpr const char *kContext = "K";
/// This and a number `n`: the entries that DGC sends of a tensor with `n`.
inline constexpr std::string_view kSentOf = "sent_of_";
/// These and a table's number, in the order of the lookups' outputs or of a
/// server's states: its distinct rows in a step, and all that the server was
/// sent.
inline constexpr const char *kRowsOf = "rows_of_";
inline constexpr const char *kSentTo = "sent_to_";
} // namespace dimension

/// An entry point has only the inputs that it reads. Per-token inputs are
/// either ragged, `[T]`, or padded on the right, `[B, S]`.
namespace input {
/// i32 per token; padded with 0.
inline constexpr const char *kInputIds = "input_ids";
/// i32 per token: which sentence it is in; padded with 0.
inline constexpr const char *kTokenTypeIds = "token_type_ids";
/// i32 per token, for `causal-lm` and `classify-tokens`, unshifted; padded with
/// `kIgnoredLabel`. For `translate`, i32[U]: the targets.
inline constexpr const char *kLabels = "labels";
/// i32 per token: a hash of the seed, the step, the example's index in the
/// global batch and the token's position. Dropout masks derive from it.
inline constexpr const char *kRowKeys = "row_keys";
/// i32[B + 1]: where each example starts, then T.
inline constexpr const char *kSegments = "segments";
/// For `translate`: i32[U], the targets shifted right; and their `row_keys` and
/// `segments`.
inline constexpr const char *kDecoderInputIds = "decoder_input_ids";
inline constexpr const char *kTargetRowKeys = "target_row_keys";
inline constexpr const char *kTargetSegments = "target_segments";
/// For `extend`, i32[H] each: every hypothesis's newest token, its position,
/// and the row of the cache that it is to take.
inline constexpr const char *kNewIds = "new_ids";
inline constexpr const char *kNewPositions = "new_positions";
inline constexpr const char *kNewRows = "new_rows";
/// i32[K] and i32[H + 1]: the rows of the cache that hold each hypothesis, its
/// new one included, and where each hypothesis starts among them.
inline constexpr const char *kContextRows = "context_rows";
inline constexpr const char *kContextSegments = "context_segments";
/// i32[H + 1]: 0 to H, since each hypothesis has one new token.
inline constexpr const char *kNewSegments = "new_segments";
/// i32[N + 1]: where each example's hypotheses start.
inline constexpr const char *kBeamSegments = "beam_segments";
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
/// f32[B], for `regress`: each example's number.
inline constexpr const char *kExampleValues = "example_values";
/// f32: the examples in the global batch.
inline constexpr const char *kExampleCount = "example_count";
/// i32.
inline constexpr const char *kSeed = "seed";
/// i32: this rank's number, from 0. On a server, that of the trainer.
inline constexpr const char *kRank = "rank";
/// f32 each. A clip norm of 0 turns clipping off.
inline constexpr const char *kLearningRate = "learning_rate";
inline constexpr const char *kWeightDecay = "weight_decay";
inline constexpr const char *kClipNorm = "clip_norm";
inline constexpr const char *kClipLow = "clip_low";
inline constexpr const char *kClipHigh = "clip_high";
inline constexpr const char *kLossScale = "loss_scale";
/// f32 each, for the optimizers that have them.
inline constexpr const char *kMomentum = "momentum";
inline constexpr const char *kOneMinusBeta1 = "one_minus_beta1";
inline constexpr const char *kOneMinusBeta2 = "one_minus_beta2";
inline constexpr const char *kOneMinusRho = "one_minus_rho";
inline constexpr const char *kEpsilon = "epsilon";
inline constexpr const char *kFtrlL1 = "ftrl_l1";
inline constexpr const char *kFtrlL2 = "ftrl_l2";
inline constexpr const char *kFtrlPower = "ftrl_power";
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
/// f32, unscaled and before clipping. If it is not finite, the update has
/// changed nothing.
inline constexpr const char *kGradNorm = "grad_norm";
/// f32[N, classes], or f32[H, classes]: the log of each class's probability.
inline constexpr const char *kNextLogits = "next_logits";
/// f32[B, classes] for `classify`, f32[B, 1] for `regress` and f32[T, classes]
/// for `classify-tokens`.
inline constexpr const char *kLogits = "logits";
} // namespace output

/// Low-rank adapters, named as PEFT does.
namespace adapter {
/// After a module's name: the parameters `[rank, in]` and `[out, rank]`.
inline constexpr std::string_view kDown = ".lora_A.weight";
inline constexpr std::string_view kUp = ".lora_B.weight";

constexpr bool isPart(std::string_view parameter) {
  return parameter.ends_with(kDown) || parameter.ends_with(kUp);
}

constexpr std::string_view getModule(std::string_view weight) {
  constexpr std::string_view kSuffix = ".weight";
  return weight.substr(0, weight.size() -
                              (weight.ends_with(kSuffix) ? kSuffix.size() : 0));
}

/// Each task's `task_type`, if it has one.
inline constexpr std::array<std::array<std::string_view, 2>, 5> kTasks{
    {{task::kCausalLM, "CAUSAL_LM"},
     {task::kClassify, "SEQ_CLS"},
     {task::kRegress, "SEQ_CLS"},
     {task::kClassifyTokens, "TOKEN_CLS"},
     {task::kTranslate, "SEQ_2_SEQ_LM"}}};
} // namespace adapter

/// What the names of families of ports and states start with.
namespace prefix {
/// For `custom`, before a field of the data: its values, and for a sequence its
/// segments.
inline constexpr const char *kData = "data/";
inline constexpr const char *kSegments = "segments/";

/// In the cache: each attention's keys and values, and 16-bit weights.
inline constexpr const char *kKeys = "keys/";
inline constexpr const char *kValues = "values/";
inline constexpr const char *kRounded = "rounded/";

/// Before a table's name. The output of all the ids that a micro-batch looks
/// up; the input of a batch's distinct ids; and that of each id's place among
/// those.
inline constexpr const char *kIds = "ids/";
inline constexpr const char *kRowIds = "row_ids/";
inline constexpr const char *kSlots = "slots/";
/// On a trainer, the state that holds those rows. On a server, the input that
/// says where each of `kSlots` lies in the inbox.
inline constexpr const char *kRows = "rows/";
inline constexpr const char *kSources = "sources/";

/// Before a block's name: the state that takes each trainer's gradient.
inline constexpr const char *kInbox = "inbox/";
/// Before the name of a sum over all servers: an output, and an input.
inline constexpr const char *kPart = "part/";
inline constexpr const char *kTotal = "total/";
} // namespace prefix

} // namespace cogway::abi

#endif // COGWAY_RUNTIME_ABI_NAMES_H
