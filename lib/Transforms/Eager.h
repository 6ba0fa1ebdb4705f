// How autodiff keeps ops apart in eager mode.

#ifndef COGWAY_LIB_TRANSFORMS_EAGER_H
#define COGWAY_LIB_TRANSFORMS_EAGER_H

#include "cogway/Transforms/Probe.h"
#include "lib/Transforms/Support.h"

namespace cogway {

/// `x`, behind a barrier that carries `probe`.
train::Tensor addProbe(train::Tensor x, const Probe &probe);

/// The probe of `op`'s results, if `train-separate-ops` gave them one.
std::optional<Probe> findResultProbe(mlir::Operation *op);

/// Keeps `gradient`, the ops that `op`'s rule built, out of `op`'s kernels.
void separateFromForward(mlir::Operation *op,
                         llvm::iterator_range<mlir::Block::iterator> gradient);

} // namespace cogway

#endif // COGWAY_LIB_TRANSFORMS_EAGER_H
