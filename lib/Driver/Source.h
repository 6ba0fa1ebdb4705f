// Reads what `--model` names.

#ifndef COGWAY_LIB_DRIVER_SOURCE_H
#define COGWAY_LIB_DRIVER_SOURCE_H

#include "dialects/Train/Dim.h"
#include "lib/Driver/Limits.h"
#include "lib/Driver/Workspace.h"
#include "runtime/Data/Rules.h"
#include "runtime/Schema/Program_generated.h"

namespace cogway::driver {

/// A model that has been imported and meets the runtime's contract.
struct Source {
  mlir::OwningOpRef<mlir::ModuleOp> module;
  Limits limits;
  /// Of `@model` alone, so they outlast a move of the model's files. A
  /// checkpoint records the second.
  std::string hash, trainingHash;
  /// The values of `train.config` and `train.folder`, or empty.
  std::string config;
  std::filesystem::path folder;
  /// The name of each class of `example_labels`, or of a tagger's `labels`.
  std::vector<std::string> classes;
  std::optional<schema::AdaptersT> adapters;
  /// What the names of the encoder's parameters start with, if there is one.
  std::string encoderPrefix;
  runtime::SpecialTokens special;
  /// The most of any cross-entropy.
  double labelSmoothing = 0;
  /// The parameters that `--clip-only` names.
  std::vector<std::string> clipped;
  /// The width of the first table that the model gathers from, or 0.
  int64_t hiddenSize = 0;
  /// The ids that a micro-batch looks up in sparse and distributed tables.
  train::Dim lookups;
};

/// Parses and verifies IR, as if it were the contents of the file `path`.
mlir::OwningOpRef<mlir::ModuleOp> parseText(Workspace &workspace,
                                            const std::filesystem::path &path,
                                            const std::string &text);

Source loadSource(Workspace &workspace, const CompileOptions &options);

} // namespace cogway::driver

#endif // COGWAY_LIB_DRIVER_SOURCE_H
