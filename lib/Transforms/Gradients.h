// What the passes between autodiff and the optimizer share.

#ifndef COGWAY_LIB_TRANSFORMS_GRADIENTS_H
#define COGWAY_LIB_TRANSFORMS_GRADIENTS_H

#include "lib/Transforms/Support.h"

namespace cogway {

/// Marks the constant that the backward pass starts from.
inline constexpr llvm::StringLiteral kSeed = "cogway.seed";

/// Marks a function that `train-distribute` has rewritten.
inline constexpr llvm::StringLiteral kRanks = "cogway.ranks";

/// Marks a table whose gradient has only the rows of the input `row_ids/NAME`.
inline constexpr llvm::StringLiteral kByRows = "cogway.by_rows";

/// What a gradient is to the ranks.
enum class Placement : uint8_t {
  /// The same on all.
  Summed,
  /// This rank's rows of that.
  Sharded,
  /// This rank's own, which is yet to be exchanged.
  Local,
  /// That of a server's block of the parameter.
  Block
};

/// A parameter and its gradient.
struct Weight {
  /// Whether weight decay applies at all.
  bool decays() const;
  /// The strength of its decay, unless that is the input `weight_decay`.
  std::optional<double> getOwnDecay() const;
  double getRateMultiplier() const;

  bool isDistributedTable() const;
  std::optional<train::BlockPlace> getBlock() const;
  /// The parameter's name in the model, which a block's is not.
  std::string getWholeName() const;

  /// The sum of the scalar `own` over all of the parameter's shards or blocks.
  /// `what` tells it from this parameter's other sums.
  train::Tensor sumParts(llvm::StringRef what, train::Tensor own) const;

  train::Signature *signature;
  llvm::StringRef name;
  /// If the gradient is sharded or has `ids`, `w` has only its rows of
  /// `parameter`.
  train::Tensor parameter, w, g;
  /// The parameter's.
  mlir::DictionaryAttr attributes;
  Placement placement = Placement::Summed;
  /// The distinct rows of a table that `g` is for. Otherwise null.
  train::Tensor ids{};
};

/// On a server, the sum of the scalar `own` over all servers that give `name` a
/// part. `own` may be null.
train::Tensor sumOverServers(train::Signature &signature,
                             const llvm::Twine &name, train::Tensor own);

/// An `i32` input with `count` elements.
train::Tensor addIndices(train::Signature &signature, const llvm::Twine &name,
                         const train::Dim &count);

/// Records the placement of a weight's gradient, for the passes that follow.
void place(train::Signature &signature, const Weight &x, Placement placement);
/// 1 before `train-distribute`.
int64_t getRanks(const train::Signature &signature);

/// The rows of a parameter that this rank updates. The last ranks may have
/// fewer than there is room for.
class Shard {
public:
  /// `own` has a shard's shape.
  Shard(train::Signature &signature, train::Tensor parameter,
        train::Tensor own);

  train::Tensor read() const { return clearPadding(gather(parameter, rows)); }
  /// `x` with zeros in the rows that do not exist.
  train::Tensor clearPadding(train::Tensor x) const;

private:
  train::Tensor parameter, rows;
  bool isPadded;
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

/// Whether the step is to change anything, or null before `train-clip`.
train::Tensor findIsFinite(const train::Signature &signature);

/// The passes that rewrite gradients, in the order in which they must run.
enum class Stage : uint8_t { Accumulate, LossScale, Clip, Regularize };

/// Fails if the pass of `stage`, or a later one, has run on the function.
mlir::LogicalResult checkStage(const train::Signature &signature, Stage stage);

/// -1, 0 or 1.
train::Tensor sign(train::Tensor x);

} // namespace cogway

#endif // COGWAY_LIB_TRANSFORMS_GRADIENTS_H
