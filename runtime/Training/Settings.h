// Decides whether a command continues the run in its output folder, and whether
// all ranks mean the same run.

#ifndef COGWAY_RUNTIME_TRAINING_SETTINGS_H
#define COGWAY_RUNTIME_TRAINING_SETTINGS_H

#include "runtime/Training/Plan.h"

#include <filesystem>

namespace cogway::runtime {

/// The settings of a run. What cannot change its weights is left out.
Settings describeRun(const Program &program, const RunOptions &options,
                     const TrainingPlan &plan);

/// Those, and all else that decides when the ranks must meet.
Settings describeRoutine(const TrainingPlan &plan, const RunOptions &options);

/// Fails, naming each difference, unless `recorded` agrees with `current`. How
/// the work is shared out may differ, since that changes only the rounding of
/// sums.
void checkSameRun(Settings recorded, const Settings &current,
                  const std::filesystem::path &output);

/// Fails on all ranks, naming each difference, unless they have the same
/// `settings`.
void checkSameOnAllRanks(Group &group, const Settings &settings);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TRAINING_SETTINGS_H
