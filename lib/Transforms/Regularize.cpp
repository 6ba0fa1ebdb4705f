// Weight decay as a term of the gradient.

#include "lib/Transforms/Gradients.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway {
#define GEN_PASS_DEF_REGULARIZE
#include "Transforms/Passes.h.inc"

static LogicalResult regularize(Signature &signature, ArrayRef<Weight> weights,
                                StringRef kind) {
  if (kind != abi::decay::kL1 && kind != abi::decay::kL2)
    return emitError(signature.getFunction().getLoc())
           << "unknown kind of regularisation '" << kind << "'";
  if (failed(checkStage(signature, Stage::Regularize)))
    return failure();
  Tensor shared = signature.scalarInput(abi::input::kWeightDecay);
  for (const Weight &x : weights) {
    Tensor g = x.g;
    if (x.decays()) {
      Tensor slope = kind == abi::decay::kL1 ? sign(x.w) : x.w;
      std::optional<double> own = x.getOwnDecay();
      g = g + (own ? slope * *own : slope * shared);
    }
    signature.addResult(kGradient, x.name, g);
  }
  return success();
}

namespace {
struct RegularizePass : impl::RegularizeBase<RegularizePass> {
  using Base::Base;
  void runOnOperation() override {
    auto rewrite = [&](Signature &signature, ArrayRef<Weight> weights) {
      return regularize(signature, weights, kind);
    };
    if (failed(rewriteGradients(getOperation(), rewrite)))
      signalPassFailure();
  }
};
} // namespace

} // namespace cogway
