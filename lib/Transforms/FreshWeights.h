// The formulas of `train.init`.

#ifndef COGWAY_LIB_TRANSFORMS_FRESHWEIGHTS_H
#define COGWAY_LIB_TRANSFORMS_FRESHWEIGHTS_H

#include "lib/Transforms/Support.h"

namespace cogway {

/// Adds a parameter to `init`, with the update that draws it. `attributes` must
/// have `train.init`. A block gets its rows of what the whole would.
void addFreshWeight(train::Signature &init, llvm::StringRef name,
                    train::TensorType type, mlir::DictionaryAttr attributes,
                    int64_t stream);

} // namespace cogway

#endif // COGWAY_LIB_TRANSFORMS_FRESHWEIGHTS_H
