// The names of the compile options, which a training binary must recognize
// though it does not have them.

#ifndef COGWAY_RUNTIME_COMMAND_COMPILEKEYS_H
#define COGWAY_RUNTIME_COMMAND_COMPILEKEYS_H

#include <string_view>

namespace cogway::runtime {

/// Separated by spaces. A recipe may hold any of them.
inline constexpr std::string_view kCompileOptions =
    "model task precision optimizer batch-size micro-batch-size max-length "
    "max-tokens max-predictions num-labels adam-form adam-epsilon target "
    "recompute memory-budget batch-tokens cache-tokens label-smoothing "
    "nesterov centered decay parameter-decay rate-multiplier clip clip-only "
    "mode ranks strategy transport bucket-size shard-optimizer per-replica dgc "
    "dgc-sparsity dgc-rampup-begin-step dgc-rampup-steps dgc-min-size servers "
    "async no-slicing min-block-size placement sparse-table distributed-table "
    "lazy lora-rank lora-alpha lora-dropout lora-targets lora-merge freeze";

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_COMMAND_COMPILEKEYS_H
