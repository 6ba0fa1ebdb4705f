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
  Step(Signature &signature, const OptimizeOptions &options)
      : options(options),
        rate(signature.scalarInput(abi::input::kLearningRate)),
        weightDecay(signature.scalarInput(abi::input::kWeightDecay)),
        kept(1 - rate * weightDecay), signature(signature) {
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

  const OptimizeOptions &options;
  Tensor rate, weightDecay;
  /// The share of a weight that decay leaves.
  Tensor kept;

private:
  Signature &signature;
  Tensor isFinite;
};

struct Weight {
  StringRef name;
  Tensor w, g;
  bool decays;
};

/// Gives a weight's next value.
using Rule = std::function<Tensor(const Weight &)>;
} // namespace

/// Decoupled weight decay.
static Tensor decay(const Step &step, const Weight &x) {
  return x.decays ? x.w * step.kept : x.w;
}

/// Adam's corrected first moment over the root of its second.
static Rule adamDirection(Step &step) {
  constexpr double kBeta1 = 0.9, kBeta2 = 0.999;
  // The average of ones is 1 - beta^t, without the cancellation.
  Tensor one = step.rate.like(1);
  Tensor first = step.average("correction1", one, kBeta1);
  Tensor root = sqrt(step.average("correction2", one, kBeta2));
  Tensor scale = root / first;
  Tensor epsilon = (step.options.adamForm == "pytorch" ? root : one) *
                   step.options.adamEpsilon;
  return [=, &step](const Weight &x) {
    Tensor m = step.average("moment1/" + x.name, x.g, kBeta1);
    Tensor v = step.average("moment2/" + x.name, x.g * x.g, kBeta2);
    return m * scale / (sqrt(v) + epsilon);
  };
}

static Rule sgd(Step &step) {
  return [&step](const Weight &x) { return decay(step, x) - x.g * step.rate; };
}

static Rule adamw(Step &step) {
  return [&step, direction = adamDirection(step)](const Weight &x) {
    return decay(step, x) - direction(x) * step.rate;
  };
}

/// Weights that do not decay skip the trust ratio too.
static Rule lamb(Step &step) {
  return [&step, direction = adamDirection(step)](const Weight &x) {
    Tensor u = direction(x);
    if (!x.decays)
      return x.w - u * step.rate;
    u = u + x.w * step.weightDecay;
    Tensor wNorm = sqrt(sumAll(x.w * x.w)), uNorm = sqrt(sumAll(u * u));
    Tensor trust = select(min(wNorm, uNorm) > 0, wNorm / uNorm, 1);
    return x.w - u * (trust * step.rate);
  };
}

static constexpr std::array<std::pair<StringRef, Rule (*)(Step &)>, 3>
    kOptimizers{{{"adamw", adamw}, {"lamb", lamb}, {"sgd", sgd}}};

std::vector<std::string> getOptimizerNames() {
  auto names = llvm::make_first_range(kOptimizers);
  return {names.begin(), names.end()};
}

static bool decays(const Port &parameter) {
  auto choice = parameter.attributes.getAs<BoolAttr>(kDecay);
  return choice ? choice.getValue() : parameter.tensor.getRank() > 1;
}

static LogicalResult optimize(Signature &signature, ArrayRef<Port> gradients,
                              const OptimizeOptions &options) {
  StringRef optimizer = options.optimizer;
  Location location = signature.getFunction().getLoc();
  const auto *found = llvm::find_if(
      kOptimizers, [&](const auto &entry) { return entry.first == optimizer; });
  if (found == kOptimizers.end())
    return emitError(location) << "unknown optimizer '" << optimizer << "'";
  if (options.adamForm != "pytorch" && options.adamForm != "tensorflow")
    return emitError(location)
           << "unknown Adam form '" << options.adamForm << "'";
  llvm::StringMap<Port> parameters;
  for (const Port &parameter : signature.getArguments(kParameter))
    parameters.try_emplace(parameter.name, parameter);

  Step step(signature, options);
  Rule rule = found->second(step);
  for (const Port &gradient : gradients) {
    auto parameter = parameters.find(gradient.name);
    if (parameter == parameters.end())
      return emitError(location)
             << "gradient '" << gradient.name << "' names no parameter";
    Tensor w = parameter->second.tensor;
    step.update(
        gradient.name, w,
        rule({gradient.name, w, gradient.tensor, decays(parameter->second)}));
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
      return optimize(signature, gradients, {optimizer, adamForm, adamEpsilon});
    };
    if (failed(rewriteGradients(getOperation(), rewrite)))
      signalPassFailure();
  }
};
} // namespace

} // namespace cogway
