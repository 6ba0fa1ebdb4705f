// The options that pick parameters by patterns of their names.

#ifndef COGWAY_LIB_DRIVER_PARAMETERS_H
#define COGWAY_LIB_DRIVER_PARAMETERS_H

#include "cogway/Driver/Options.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace cogway::driver {

/// Writes `--rate-multiplier` and `--parameter-decay` into the attributes of
/// the model's parameters. Of several that match, the last one wins.
void setParameterOptions(mlir::func::FuncOp model,
                         const CompileOptions &options);

/// The names of the parameters that `--clip-only` matches.
std::vector<std::string> findClipped(mlir::func::FuncOp model,
                                     const CompileOptions &options);

} // namespace cogway::driver

#endif // COGWAY_LIB_DRIVER_PARAMETERS_H
