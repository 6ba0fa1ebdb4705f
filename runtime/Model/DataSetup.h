// How a program and the run options decide the way that data is read.

#ifndef COGWAY_RUNTIME_MODEL_DATASETUP_H
#define COGWAY_RUNTIME_MODEL_DATASETUP_H

#include "runtime/Command/Options.h"
#include "runtime/Data/Loader.h"
#include "runtime/Data/Rules.h"
#include "runtime/Program/Program.h"

#include <string>

namespace cogway::runtime {

/// What the program accepts, with the tokenizer that was compiled into it.
DataRules describeData(const Program &program);

/// The same, with the tokenizer of `--tokenizer` instead. If that leaves none,
/// it takes any in `weightsFolder`.
DataRules describeData(const Program &program, const RunOptions &options,
                       const std::string &weightsFolder);

/// Reads `--data`, and learns a vocabulary from it if it needs one.
Dataset readTrainingData(const Program &program, const RunOptions &options);
Dataset readTrainingData(const Program &program, const RunOptions &options,
                         DataRules rules);

Loader::Options getTrainingOrder(const Program &program,
                                 const RunOptions &options);

/// The length of the run.
int64_t countSteps(const RunOptions &options, const Sampler &sampler);

} // namespace cogway::runtime

#endif // COGWAY_RUNTIME_MODEL_DATASETUP_H
