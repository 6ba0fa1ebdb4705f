// From a Hugging Face config to a model in the train dialect.

#ifndef COGWAY_MODELS_MODELS_H
#define COGWAY_MODELS_MODELS_H

#include "cogway/Models/Config.h"
#include "dialects/Train/Signature.h"

namespace cogway::models {

/// A module with `@model` and `train.config`. An empty `task` means that of the
/// config's `architectures`. Throws a `runtime::Error` for a config that is
/// invalid or unsupported.
mlir::OwningOpRef<mlir::ModuleOp> buildModel(mlir::MLIRContext &context,
                                             const Config &config,
                                             llvm::StringRef task);

/// Each architecture fills in an empty function.
void buildGPT2(train::Signature &model, const Config &config);

} // namespace cogway::models

#endif // COGWAY_MODELS_MODELS_H
