// Splits a step, so that a batch can take several micro-batches.

#include "lib/Transforms/Gradients.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway {
#define GEN_PASS_DEF_ACCUMULATE
#include "Transforms/Passes.h.inc"

static std::string nameAccumulator(const Port &gradient) {
  return ("gradient/" + gradient.name).str();
}

static Tensor readAccumulator(Signature &signature, const Port &gradient) {
  return signature.argument(kAccumulator, nameAccumulator(gradient),
                            gradient.tensor.getType());
}

/// Gives `signature` the gradient `total`, and zeroes the accumulator.
static void drain(Signature &signature, const Port &gradient, Tensor total) {
  signature.addResult(kGradient, gradient.name, total);
  signature.addResult(kUpdates, nameAccumulator(gradient), total.like(0));
}

static LogicalResult splitStep(ModuleOp module, bool keepStep) {
  func::FuncOp step =
      findFunction(module, abi::entry::kStep, "run train-create-entries first");
  if (!step)
    return failure();
  if (keepStep) {
    module.push_back(step.clone());
    Signature last(cast<func::FuncOp>(module.getBody()->back()));
    for (const Port &gradient : last.takeResults(kGradient))
      drain(last, gradient, readAccumulator(last, gradient) + gradient.tensor);
  }

  Signature accumulate(step);
  FailureOr<std::vector<Port>> gradients = takeGradients(accumulate);
  if (failed(gradients) || failed(checkStage(accumulate, Stage::Accumulate)))
    return failure();
  step.setName(abi::entry::kAccumulate);
  for (const Port &gradient : *gradients)
    accumulate.addResult(kUpdates, nameAccumulator(gradient),
                         readAccumulator(accumulate, gradient) +
                             gradient.tensor);
  if (keepStep)
    return success();

  Signature update(module, abi::entry::kUpdate, step.getLoc());
  for (const Port &port : accumulate.getArguments(kParameter))
    update.argument(kParameter, port.name, port.tensor.getType(),
                    port.attributes.getValue());
  for (const Port &gradient : *gradients)
    drain(update, gradient, readAccumulator(update, gradient));
  return success();
}

namespace {
struct AccumulatePass : impl::AccumulateBase<AccumulatePass> {
  using Base::Base;
  void runOnOperation() override {
    if (failed(splitStep(getOperation(), keepStep)))
      signalPassFailure();
  }
};
} // namespace

} // namespace cogway
