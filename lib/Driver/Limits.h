// The data that a model can take, as its IR implies.

#ifndef COGWAY_LIB_DRIVER_LIMITS_H
#define COGWAY_LIB_DRIVER_LIMITS_H

#include "runtime/Data/Rules.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace cogway::driver {

struct Limits {
  /// The task whose batches have the model's inputs.
  std::string task;
  /// Token ids, their labels and their types must be below these.
  int64_t vocabularySize = 0, classCount = 0, tokenTypeCount = 0;
  /// The labels of whole examples must be below this, if the task has any. For
  /// `classify-tokens`, it is `classCount`.
  int64_t exampleClassCount = 0;
  /// The longest example for which every position finds its row in a table.
  std::optional<int64_t> length;
  /// The bound that the IR writes on `S`.
  std::optional<int64_t> declaredLength;
  /// Whether an input is `[B, S]`, so that short examples cost as much as long.
  bool isPadded = false;
  /// Why a batch must be one pass on one rank. Empty if it need not be.
  std::string whyWholeBatch;
  /// Those of a custom model.
  std::vector<runtime::Field> fields;
};

/// `model` must have been imported and checked.
mlir::FailureOr<Limits> inferLimits(mlir::func::FuncOp model);

} // namespace cogway::driver

#endif // COGWAY_LIB_DRIVER_LIMITS_H
