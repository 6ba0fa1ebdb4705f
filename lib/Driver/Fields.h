// The inputs by which a model names its own fields of the data.

#ifndef COGWAY_LIB_DRIVER_FIELDS_H
#define COGWAY_LIB_DRIVER_FIELDS_H

#include "dialects/Train/Signature.h"
#include "runtime/Data/Rules.h"

namespace cogway::driver {

/// Whether `input` is `data/NAME`, or `segments/NAME`.
bool isField(const train::Port &input);
bool isFieldSegments(const train::Port &input);

/// For an input of either kind.
mlir::LogicalResult verifyField(const train::Signature &model,
                                const train::Port &input);
/// Checks that `label_count` knows which field to count.
mlir::LogicalResult verifyCount(const train::Signature &model);

// These take a model whose inputs have been verified.

/// All but the field's limits.
runtime::Field describeField(const train::Signature &model,
                             const train::Port &input);
/// The sizes that the runtime sets.
std::vector<std::string> listFieldSizes(const train::Signature &model);

} // namespace cogway::driver

#endif // COGWAY_LIB_DRIVER_FIELDS_H
