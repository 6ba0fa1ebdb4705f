// Decides whether a command continues the run in its output folder.

#ifndef COGWAY_RUNTIME_TRAINING_SETTINGS_H
#define COGWAY_RUNTIME_TRAINING_SETTINGS_H

#include "runtime/Checkpoint/Checkpoint.h"
#include "runtime/Command/Options.h"
#include "runtime/Data/Dataset.h"
#include "runtime/Model/InitialWeights.h"
#include "runtime/Program/Program.h"
#include "runtime/Training/Schedule.h"

#include <filesystem>

namespace cogway::runtime {

/// The settings of a run. What cannot change its weights is left out.
Settings describeRun(const Program &program, const RunOptions &options,
                     const LearningRate &learningRate, const Dataset &data,
                     const InitialWeights &initialWeights);

/// Fails, naming each difference, unless `recorded` agrees with `current`. The
/// micro-batch size may differ, since it changes only the order of a sum.
void checkSameRun(Settings recorded, const Settings &current,
                  const std::filesystem::path &output);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_TRAINING_SETTINGS_H
