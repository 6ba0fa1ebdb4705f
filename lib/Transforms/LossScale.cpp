// Scales the backward pass, so that small gradients survive in f16.

#include "lib/Transforms/Gradients.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway {
#define GEN_PASS_DEF_LOSSSCALE
#include "Transforms/Passes.h.inc"

static LogicalResult unscale(Signature &signature, ArrayRef<Weight> weights) {
  if (failed(checkStage(signature, Stage::LossScale)))
    return failure();
  Tensor scale = signature.scalarInput(abi::input::kLossScale);
  for (const Weight &x : weights)
    signature.addResult(kGradient, x.name, x.g / scale);
  return success();
}

static LogicalResult scaleLoss(ModuleOp module) {
  // With accumulation, the gradients are not in the function of the seed.
  for (auto function : module.getOps<func::FuncOp>())
    if (failed(rewriteGradients(function, unscale)))
      return failure();

  bool hasSeed = false;
  module.walk([&](ConstantOp seed) {
    if (!seed->hasAttr(kSeed))
      return;
    Signature signature(seed->getParentOfType<func::FuncOp>());
    seed.replaceAllUsesWith(
        signature.scalarInput(abi::input::kLossScale).get());
    seed.erase();
    hasSeed = true;
  });
  if (!hasSeed)
    return emitError(module.getLoc(), "there is no backward pass to scale; run "
                                      "train-autodiff first");
  return success();
}

namespace {
struct LossScalePass : impl::LossScaleBase<LossScalePass> {
  void runOnOperation() override {
    if (failed(scaleLoss(getOperation())))
      signalPassFailure();
  }
};
} // namespace

} // namespace cogway
