// Clipping and the optimizers, as formulas that fuse into one pass per weight.

#include "lib/Transforms/Support.h"

#include <limits>

using namespace mlir;
using namespace cogway::train;

namespace cogway {
#define GEN_PASS_DEF_CLIP
#define GEN_PASS_DEF_OPTIMIZE
#include "Transforms/Passes.h.inc"

static void clip(Signature &signature, ArrayRef<Port> gradients) {
  Tensor squares;
  for (const Port &gradient : gradients) {
    Tensor part = sumAll(gradient.tensor * gradient.tensor);
    squares = squares ? squares + part : part;
  }
  Tensor norm = sqrt(squares);
  Tensor limit = signature.scalarInput(abi::input::kClipNorm);
  Tensor scale = select(limit > 0, limit / max(norm, limit), 1);
  signature.addResult(kOutput, abi::output::kGradNorm, norm);
  for (const Port &gradient : gradients)
    signature.addResult(kGradient, gradient.name, gradient.tensor * scale);
}

namespace {
/// What an optimizer's formula works with.
class Step {
public:
  explicit Step(Signature &signature)
      : rate(signature.scalarInput(abi::input::kLearningRate)),
        signature(signature) {
    if (Tensor norm = signature.findResult(kOutput, abi::output::kGradNorm))
      isFinite = norm <= std::numeric_limits<float>::max();
  }

  /// Gives the state `name` its next value, unless the step is skipped.
  void update(StringRef name, Tensor old, Tensor next) {
    signature.addResult(kUpdates, name,
                        isFinite ? select(isFinite, next, old) : next);
  }

  /// The moving average of `x`, kept as the state `name`.
  Tensor average(const Twine &name, Tensor x, double decay) {
    Tensor old = signature.argument(kOptimizerState, name.str(), x.getType());
    Tensor next = old * decay + x * (1 - decay);
    update(name.str(), old, next);
    return next;
  }

  Tensor rate;

private:
  Signature &signature;
  Tensor isFinite;
};

/// From a parameter's name and gradient to the amount to subtract from it.
using Rule = std::function<Tensor(StringRef, Tensor)>;
} // namespace

static Rule sgd(Step &step) {
  return [&step](StringRef, Tensor g) { return g * step.rate; };
}

static Rule adamw(Step &step) {
  constexpr double kBeta1 = 0.9, kBeta2 = 0.999, kEpsilon = 1e-8;
  // The average of ones is 1 - beta^t, without the cancellation.
  Tensor one = step.rate.like(1);
  Tensor rate = step.rate / step.average("correction1", one, kBeta1);
  Tensor scale = 1 / sqrt(step.average("correction2", one, kBeta2));
  return [=, &step](StringRef name, Tensor g) {
    Tensor m = step.average("moment1/" + name, g, kBeta1);
    Tensor v = step.average("moment2/" + name, g * g, kBeta2);
    return m * rate / (sqrt(v) * scale + kEpsilon);
  };
}

static constexpr std::array<std::pair<StringRef, Rule (*)(Step &)>, 2>
    kOptimizers{{{"adamw", adamw}, {"sgd", sgd}}};

std::vector<std::string> getOptimizerNames() {
  auto names = llvm::make_first_range(kOptimizers);
  return {names.begin(), names.end()};
}

static bool decays(const Port &parameter) {
  auto choice = parameter.attributes.getAs<BoolAttr>(kDecay);
  return choice ? choice.getValue() : parameter.tensor.getRank() > 1;
}

static LogicalResult optimize(Signature &signature, ArrayRef<Port> gradients,
                              StringRef optimizer) {
  Location location = signature.getFunction().getLoc();
  const auto *found = llvm::find_if(
      kOptimizers, [&](const auto &entry) { return entry.first == optimizer; });
  if (found == kOptimizers.end())
    return emitError(location) << "unknown optimizer '" << optimizer << "'";
  llvm::StringMap<Port> parameters;
  for (const Port &parameter : signature.getArguments(kParameter))
    parameters.try_emplace(parameter.name, parameter);

  Step step(signature);
  Rule rule = found->second(step);
  Tensor kept = 1 - step.rate * signature.scalarInput(abi::input::kWeightDecay);
  for (const Port &gradient : gradients) {
    auto parameter = parameters.find(gradient.name);
    if (parameter == parameters.end())
      return emitError(location)
             << "gradient '" << gradient.name << "' names no parameter";
    Tensor w = parameter->second.tensor;
    Tensor change = rule(gradient.name, gradient.tensor);
    step.update(gradient.name, w,
                (decays(parameter->second) ? w * kept : w) - change);
  }
  return success();
}

/// Calls `rewrite` with the gradients that it takes from `function`, if any.
static LogicalResult rewriteGradients(
    func::FuncOp function,
    function_ref<LogicalResult(Signature &, ArrayRef<Port>)> rewrite) {
  if (function.isExternal())
    return success();
  Signature signature(function);
  FailureOr<std::vector<Port>> gradients = takeGradients(signature);
  if (failed(gradients) || gradients->empty())
    return gradients;
  return rewrite(signature, *gradients);
}

namespace {
struct ClipPass : impl::ClipBase<ClipPass> {
  void runOnOperation() override {
    auto rewrite = [](Signature &signature, ArrayRef<Port> gradients) {
      clip(signature, gradients);
      return success();
    };
    if (failed(rewriteGradients(getOperation(), rewrite)))
      signalPassFailure();
  }
};

struct OptimizePass : impl::OptimizeBase<OptimizePass> {
  using Base::Base;
  void runOnOperation() override {
    auto rewrite = [&](Signature &signature, ArrayRef<Port> gradients) {
      return optimize(signature, gradients, optimizer);
    };
    if (failed(rewriteGradients(getOperation(), rewrite)))
      signalPassFailure();
  }
};
} // namespace

} // namespace cogway
