// The reference interpreter: what each primitive means, in `f64`. It is the
// oracle for kernels and gradients, so it is slow and obvious, and shares no
// element formula with them but that of `train.hash`.

#ifndef COGWAY_INTERPRETER_INTERPRETER_H
#define COGWAY_INTERPRETER_INTERPRETER_H

#include "dialects/Train/Dim.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <map>

namespace cogway::interpreter {

/// A row-major tensor of any element type: a `double` holds each exactly.
/// Segments are their offsets.
struct Array {
  std::vector<int64_t> shape;
  std::vector<double> elements;
};

/// The value of each dynamic size, by name.
using Sizes = std::map<std::string, int64_t>;

enum class Rounding : uint8_t {
  /// Every float is an `f64`, as finite differences need.
  None,
  /// A result of a 16-bit type is rounded to it, as in a kernel.
  Halves,
};

/// Runs a function that has been through `train-decompose{skeletons=true}`.
/// Fails with a diagnostic at any other op, at a size with no value, or at an
/// argument of the wrong shape.
mlir::FailureOr<std::vector<Array>> interpret(mlir::func::FuncOp function,
                                              llvm::ArrayRef<Array> arguments,
                                              const Sizes &sizes,
                                              Rounding rounding);

/// `sizes` must have every name that is used.
int64_t evaluate(const train::Dim &dim, const Sizes &sizes);
Array makeZeros(mlir::Type type, const Sizes &sizes);

/// To the nearest, with ties to even.
double roundTo(mlir::Type element, double value);

} // namespace cogway::interpreter

#endif // COGWAY_INTERPRETER_INTERPRETER_H
