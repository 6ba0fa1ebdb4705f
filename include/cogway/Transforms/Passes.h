// The passes from a model to a planned program. Passes.td describes them.

#ifndef COGWAY_TRANSFORMS_PASSES_H
#define COGWAY_TRANSFORMS_PASSES_H

#include "dialects/Train/Dim.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace cogway {

#define GEN_PASS_DECL
#include "Transforms/Passes.h.inc"
#define GEN_PASS_REGISTRATION
#include "Transforms/Passes.h.inc"

struct RecomputeReport;
/// `train-recompute`, which fills in `report` for the function that has a
/// backward pass. If several have one, `reported` must name one.
std::unique_ptr<mlir::Pass> createRecompute(RecomputeOptions options,
                                            RecomputeReport *report,
                                            llvm::StringRef reported);

/// How many ids a micro-batch looks up in all tables. Fails as
/// `train-look-up-rows` would.
mlir::FailureOr<train::Dim> countLookups(mlir::func::FuncOp model);

/// A weight that `train-add-adapters` can give an adapter.
struct AdaptableLayer {
  std::string weight;
  /// Whether it is `[in, out]`.
  bool isInOut;
};
std::vector<AdaptableLayer> listAdaptableLayers(mlir::func::FuncOp model);

/// The names that `train-optimize` accepts.
std::vector<std::string> getOptimizerNames();
/// Those that `train-dgc` does.
inline constexpr std::array<llvm::StringRef, 3> kDgcOptimizers{"momentum",
                                                               "adamw", "adam"};

} // namespace cogway

#endif // COGWAY_TRANSFORMS_PASSES_H
