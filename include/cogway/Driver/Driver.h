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

struct PrintedIR {
  std::string plain, withLocations;
};

/// Parses IR that diagnostics call `name`, and runs `pipeline` on it, which is
/// spelt as for `cogway-opt` and may be empty.
PrintedIR runPipeline(const std::string &name, const std::string &text,
                      const std::string &pipeline);

/// The memory and work of training, found without generating any code.
Plan planTraining(const CompileOptions &options);

/// A program with just the entry points that `command` calls. `options` lose
/// what does not apply to it.
std::vector<uint8_t> compileForCommand(CompileOptions &options,
                                       runtime::Command command,
                                       const runtime::RunOptions &run);

/// Settles what `cogway train` takes from the data, the initial weights and the
/// run to resume, for those that `run` names.
void adaptToRun(CompileOptions &options, const runtime::RunOptions &run);

/// A program with every entry point. `withWeights` says whether it is to start
/// from the model's own.
std::vector<uint8_t> compileWhole(const CompileOptions &options,
                                  bool withWeights);

/// The prebuilt trainer that a program needs. Only one with servers carries
/// gRPC.
std::filesystem::path findStub(const CompileOptions &options);

/// Writes a training binary: `stub`, and a program with every entry point.
void compileTrainer(const CompileOptions &options,
                    const std::filesystem::path &stub,
                    const std::filesystem::path &output);

} // namespace cogway::driver

#endif // COGWAY_DRIVER_DRIVER_H
