// What the passes between autodiff and the optimizer share.

#ifndef COGWAY_LIB_TRANSFORMS_GRADIENTS_H
#define COGWAY_LIB_TRANSFORMS_GRADIENTS_H

#include "lib/Transforms/Support.h"

namespace cogway {

/// Marks the constant that the backward pass starts from.
inline constexpr llvm::StringLiteral kSeed = "cogway.seed";

/// A parameter and its gradient.
struct Weight {
  /// Whether weight decay applies at all.
  bool decays() const;
  /// The strength of its decay, unless that is the input `weight_decay`.
  std::optional<double> getOwnDecay() const;
  double getRateMultiplier() const;

  llvm::StringRef name;
  train::Tensor w, g;
  /// The parameter's.
  mlir::DictionaryAttr attributes;
};

/// Calls `rewrite` with the gradients that it takes from `function`, if any.
mlir::LogicalResult
rewriteGradients(mlir::func::FuncOp function,
                 llvm::function_ref<mlir::LogicalResult(train::Signature &,
                                                        llvm::ArrayRef<Weight>)>
                     rewrite);

/// The input of that name, or null.
train::Tensor findInput(const train::Signature &signature,
                        llvm::StringRef name);

/// The passes that rewrite gradients, in the order in which they must run.
enum class Stage : uint8_t { Accumulate, LossScale, Clip, Regularize };

/// Fails if the pass of `stage`, or a later one, has run on the function.
mlir::LogicalResult checkStage(const train::Signature &signature, Stage stage);

/// -1, 0 or 1.
train::Tensor sign(train::Tensor x);

} // namespace cogway

#endif // COGWAY_LIB_TRANSFORMS_GRADIENTS_H
