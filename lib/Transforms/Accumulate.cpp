// Splits a step, so that a batch can take several micro-batches.

#include "lib/Transforms/Gradients.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway {
#define GEN_PASS_DEF_ACCUMULATE
#include "Transforms/Passes.h.inc"

static LogicalResult splitStep(ModuleOp module) {
  func::FuncOp step =
      findFunction(module, abi::entry::kStep, "run train-create-entries first");
  if (!step)
    return failure();
  Signature accumulate(step);
  FailureOr<std::vector<Port>> gradients = takeGradients(accumulate);
  if (failed(gradients) || failed(checkStage(accumulate, Stage::Accumulate)))
    return failure();
  step.setName(abi::entry::kAccumulate);

  Signature update(module, abi::entry::kUpdate, step.getLoc());
  for (const Port &port : accumulate.getArguments(kParameter))
    update.argument(kParameter, port.name, port.tensor.getType(),
                    port.attributes.getValue());
  for (const Port &gradient : *gradients) {
    std::string name = ("gradient/" + gradient.name).str();
    Type type = gradient.tensor.getType();
    Tensor sum = accumulate.argument(kAccumulator, name, type);
    accumulate.addResult(kUpdates, name, sum + gradient.tensor);

    Tensor total = update.argument(kAccumulator, name, type);
    update.addResult(kGradient, gradient.name, total);
    update.addResult(kUpdates, name, total.like(0));
  }
  return success();
}

namespace {
struct AccumulatePass : impl::AccumulateBase<AccumulatePass> {
  void runOnOperation() override {
    if (failed(splitStep(getOperation())))
      signalPassFailure();
  }
};
} // namespace

} // namespace cogway
