// The optimizers, for the passes that end a step.

#ifndef COGWAY_LIB_TRANSFORMS_OPTIMIZE_H
#define COGWAY_LIB_TRANSFORMS_OPTIMIZE_H

#include "lib/Transforms/Gradients.h"

namespace cogway {

/// For a weight with a local gradient, turns the direction that this rank would
/// descend along into the one that all do.
using Exchange =
    llvm::function_ref<train::Tensor(const Weight &, train::Tensor)>;

/// Adds the updates of the weights and of the optimizer's state. Local
/// gradients need `exchange`, and each rank has its own state for them.
mlir::LogicalResult optimize(train::Signature &signature,
                             llvm::ArrayRef<Weight> weights,
                             const OptimizeOptions &options,
                             Exchange exchange = nullptr);

/// What the names of states that carry a weight's momentum start with.
inline constexpr llvm::StringLiteral kVelocity = "velocity/";
inline constexpr llvm::StringLiteral kFirstMoment = "moment1/";

} // namespace cogway

#endif // COGWAY_LIB_TRANSFORMS_OPTIMIZE_H
