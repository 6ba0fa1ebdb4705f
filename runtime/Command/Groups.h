// The titles under which `--help` lists options.

#ifndef COGWAY_RUNTIME_COMMAND_GROUPS_H
#define COGWAY_RUNTIME_COMMAND_GROUPS_H

#include <CLI/CLI.hpp>

#include <array>

namespace cogway::runtime {

namespace group {
inline constexpr const char *kEveryday = "Everyday options";
inline constexpr const char *kData = "Data";
inline constexpr const char *kModel = "Model";
inline constexpr const char *kFineTuning = "LoRA and frozen weights";
inline constexpr const char *kDecoding = "Decoding";
inline constexpr const char *kCheckpoints = "Checkpoints and evaluation";
inline constexpr const char *kMachine = "Memory and speed";
inline constexpr const char *kSchedule = "Learning-rate schedule";
inline constexpr const char *kOptimizer = "Optimizer";
inline constexpr const char *kDistribution = "Distribution";
inline constexpr const char *kServers = "Parameter servers";
inline constexpr const char *kDebugging = "Debugging";

inline constexpr std::array kInOrder{
    kEveryday, kDecoding, kData,      kModel,        kFineTuning, kCheckpoints,
    kMachine,  kSchedule, kOptimizer, kDistribution, kServers,    kDebugging};
} // namespace group

/// Options that are added from now on are listed under `title`.
inline void startGroup(CLI::App &command, const char *title) {
  command.option_defaults()->group(title);
}

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_COMMAND_GROUPS_H
