// What the `cogway` commands do. Bad input throws a `runtime::Error`.

#ifndef COGWAY_DRIVER_DRIVER_H
#define COGWAY_DRIVER_DRIVER_H

#include "cogway/Driver/Options.h"
#include "cogway/Driver/Plan.h"
#include "runtime/Command/Options.h"

#include <filesystem>
#include <vector>

namespace cogway::driver {

/// The model in the `train` dialect, as text that `--model` accepts.
std::string importModel(const CompileOptions &options);

/// The memory and work of training, found without generating any code.
Plan planTraining(const CompileOptions &options);

/// A program with just the entry points that `command` calls. `options` lose
/// what does not apply to it.
std::vector<uint8_t> compileForCommand(CompileOptions &options,
                                       runtime::Command command,
                                       const runtime::RunOptions &run);

/// Writes a training binary: `stub`, and a program with every entry point.
void compileTrainer(const CompileOptions &options,
                    const std::filesystem::path &stub,
                    const std::filesystem::path &output);

} // namespace cogway::driver

#endif // COGWAY_DRIVER_DRIVER_H
