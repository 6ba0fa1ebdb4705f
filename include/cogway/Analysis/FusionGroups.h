// Decides which primitives share a kernel.

#ifndef COGWAY_ANALYSIS_FUSIONGROUPS_H
#define COGWAY_ANALYSIS_FUSIONGROUPS_H

#include "mlir/IR/Block.h"

namespace cogway {

/// Partitions the ops of `block` that are not views, barriers, loops or
/// collectives. Each group is in program order, and no path leaves a group and
/// comes back.
///
/// A group walks one *frame*: a shape, seen as rows along its last dimension.
/// Each member has a value per element or per row of the frame, and reads other
/// members only at the element or row at hand. With rows above `longestRow`, a
/// group does not reduce both along them and down them.
std::vector<llvm::SmallVector<mlir::Operation *>>
findFusionGroups(mlir::Block &block,
                 llvm::function_ref<bool(mlir::Operation *)> isView,
                 int64_t longestRow);

} // namespace cogway

#endif // COGWAY_ANALYSIS_FUSIONGROUPS_H
