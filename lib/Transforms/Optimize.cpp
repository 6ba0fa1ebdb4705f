// The optimizers, as formulas that fuse into one pass per weight.

#include "lib/Transforms/Optimize.h"

#include <map>

using namespace mlir;
using namespace cogway::train;

namespace cogway {
#define GEN_PASS_DEF_OPTIMIZE
#include "Transforms/Passes.h.inc"

namespace {
/// The shares of a moving average's old value and of the new one.
struct Mixture {
  Tensor old, fresh;
};

/// What an optimizer's formula works with.
class Step {
public:
  Step(Signature &signature, const OptimizeOptions &options, Exchange exchange)
      : options(options), exchange(exchange), signature(signature),
        // After train-regularize, the gradients hold the decay already.
        isDecoupled(!findInput(signature, abi::input::kWeightDecay)),
        learningRate(input(abi::input::kLearningRate)),
        weightDecay(input(abi::input::kWeightDecay)),
        isFinite(findIsFinite(signature)) {}

  /// Updates `x` by `rule`, and with it the state that `rule` keeps.
  void apply(const Weight &x, function_ref<Tensor(const Weight &)> rule) {
    Builder &b = signature.getBuilder();
    current = &x;
    if (x.placement == Placement::Sharded) {
      const Dim &rows = x.parameter.getShape().front();
      sharing = {
          b.getNamedAttr(kShardOf, b.getI64IntegerAttr(rows.getBound()))};
      signature.addResult(kUpdates, x.name,
                          allGather(unlessSkipped(x.w, rule(x)), rows));
    } else {
      if (x.placement == Placement::Local)
        sharing = {b.getNamedAttr(kPerRank, b.getUnitAttr())};
      update(x.name, x.w, rule(x));
    }
    sharing.clear();
    current = nullptr;
  }

  Tensor input(StringRef name) { return signature.scalarInput(name); }

  /// The input is the fresh share, since `f32` would round 1 - 0.999 coarsely.
  Mixture mixture(StringRef name) {
    Tensor fresh = input(name);
    return {1 - fresh, fresh};
  }

  Tensor rate(const Weight &x) { return getFactors(x).rate; }
  /// The strength of the weight's decoupled decay, or null if it has none.
  Tensor decay(const Weight &x) {
    return isDecoupled && x.decays() ? getFactors(x).decay : Tensor();
  }
  /// The weight after that decay.
  Tensor decayed(const Weight &x) {
    return decay(x) ? x.w * getFactors(x).kept : x.w;
  }

  /// The state `name`, which starts as zeros in the shape of `like`. That of a
  /// weight ends in the weight's name, and is cut as the weight is.
  Tensor state(const Twine &name, Tensor like) {
    std::string own = name.str();
    SmallVector<NamedAttribute, 1> attributes = sharing;
    if (auto block = current ? current->getBlock() : std::nullopt) {
      block->of.insert(0, own, 0, own.size() - current->name.size());
      attributes.emplace_back(kBlock, block->write(like.get().getContext()));
    }
    Tensor ids = getIds();
    Tensor whole = signature.argument(
        kOptimizerState, own, (ids ? current->parameter : like).getType(),
        attributes);
    return ids ? gather(whole, ids) : whole;
  }

  /// Gives the state `name` its next value, unless the step is skipped.
  Tensor update(const Twine &name, Tensor old, Tensor next) {
    Tensor stored = unlessSkipped(old, next);
    if (Tensor ids = getIds())
      stored = scatter({signature.getBuilder(),
                        old.get().getDefiningOp<GatherOp>().getTable()},
                       ids, stored);
    signature.addResult(kUpdates, name.str(), stored);
    return next;
  }

  /// The moving average of `x`, kept as the state `name`.
  Tensor average(const Twine &name, Tensor x, Mixture shares) {
    Tensor old = state(name, x);
    return update(name, old, old * shares.old + x * shares.fresh);
  }

  /// The sum of all `push`es so far, each fading by the input `momentum`.
  Tensor velocity(const Weight &x, Tensor push) {
    Tensor old = state(kVelocity + x.name, push);
    return update(kVelocity + x.name, old,
                  old * input(abi::input::kMomentum) + push);
  }

  const OptimizeOptions &options;
  Exchange exchange;

private:
  /// Scalars that weights with equal settings share.
  struct Factors {
    Tensor rate, decay, kept;
  };

  Tensor getIds() const { return current ? current->ids : Tensor(); }

  Tensor unlessSkipped(Tensor old, Tensor next) const {
    return isFinite ? select(isFinite, next, old) : next;
  }

  const Factors &getFactors(const Weight &x) {
    double multiplier = x.getRateMultiplier();
    std::optional<double> own = x.getOwnDecay();
    Factors &found = factors[{multiplier, own}];
    if (!found.rate) {
      found.rate = multiplier == 1 ? learningRate : learningRate * multiplier;
      found.decay = own ? weightDecay.like(*own) : weightDecay;
      found.kept = 1 - found.rate * found.decay;
    }
    return found;
  }

  Signature &signature;
  bool isDecoupled;
  Tensor learningRate, weightDecay, isFinite;
  /// The weight at hand, if any, and the attributes of its state.
  const Weight *current = nullptr;
  SmallVector<NamedAttribute, 1> sharing;
  std::map<std::pair<double, std::optional<double>>, Factors> factors;
};

/// Gives a weight's next value.
using Rule = std::function<Tensor(const Weight &)>;
} // namespace

/// Moves each weight against `direction`, at its learning rate.
static Rule descend(Step &step, const Rule &direction) {
  return [&step, direction](const Weight &x) {
    Tensor start = step.decayed(x), way = direction(x);
    if (x.placement == Placement::Local)
      way = step.exchange(x, way);
    return start - way * step.rate(x);
  };
}

static Rule sgd(Step &step) {
  return descend(step, [](const Weight &x) { return x.g; });
}

static Rule momentum(Step &step) {
  return descend(step, [&step](const Weight &x) {
    Tensor u = step.velocity(x, x.g);
    return step.options.nesterov ? x.g + u * step.input(abi::input::kMomentum)
                                 : u;
  });
}

/// Adam's corrected first moment over the root of its second.
static Rule adamDirection(Step &step) {
  Mixture beta1 = step.mixture(abi::input::kOneMinusBeta1);
  Mixture beta2 = step.mixture(abi::input::kOneMinusBeta2);
  // The average of ones is 1 - beta^t, without the cancellation.
  Tensor one = beta1.old.like(1);
  Tensor first = step.average("correction1", one, beta1);
  Tensor root = sqrt(step.average("correction2", one, beta2));
  Tensor scale = root / first;
  Tensor epsilon = (step.options.adamForm == "pytorch" ? root : one) *
                   step.options.adamEpsilon;
  return [=, &step](const Weight &x) {
    Tensor m = step.average(kFirstMoment + x.name, x.g, beta1);
    Tensor v = step.average("moment2/" + x.name, x.g * x.g, beta2);
    return m * scale / (sqrt(v) + epsilon);
  };
}

static Rule adam(Step &step) { return descend(step, adamDirection(step)); }

/// Weights that do not decay skip the trust ratio too.
static Rule lamb(Step &step) {
  return [&step, direction = adamDirection(step)](const Weight &x) {
    Tensor u = direction(x);
    if (!x.decays())
      return x.w - u * step.rate(x);
    if (Tensor decay = step.decay(x))
      u = u + x.w * decay;
    Tensor wNorm = sqrt(x.sumParts("weight", sumAll(x.w * x.w)));
    Tensor uNorm = sqrt(x.sumParts("update", sumAll(u * u)));
    Tensor trust = select(min(wNorm, uNorm) > 0, wNorm / uNorm, 1);
    return x.w - u * (trust * step.rate(x));
  };
}

static Rule decayedAdagrad(Step &step) {
  Mixture rho = step.mixture(abi::input::kOneMinusRho);
  return descend(step, [=, &step](const Weight &x) {
    Tensor a = step.average("mean_square/" + x.name, x.g * x.g, rho);
    return x.g / (sqrt(a) + step.input(abi::input::kEpsilon));
  });
}

/// Unlike in PyTorch, epsilon is under the root, and the rate is inside the
/// velocity.
static Rule rmsprop(Step &step) {
  Mixture rho = step.mixture(abi::input::kOneMinusRho);
  return [=, &step](const Weight &x) {
    Tensor a = step.average("mean_square/" + x.name, x.g * x.g, rho);
    if (step.options.centered) {
      Tensor mean = step.average("mean/" + x.name, x.g, rho);
      // Rounding can make a variance negative.
      a = max(a - mean * mean, 0);
    }
    Tensor root = sqrt(a + step.input(abi::input::kEpsilon));
    Tensor u = step.velocity(x, x.g * step.rate(x) / root);
    return step.decayed(x) - u;
  };
}

/// The formula divides by the rate, so a rate of 0 changes nothing.
static Rule ftrl(Step &step) {
  Tensor l1 = step.input(abi::input::kFtrlL1) + 1e-10;
  Tensor twiceL2 = (step.input(abi::input::kFtrlL2) + 1e-10) * 2;
  Tensor exponent = -step.input(abi::input::kFtrlPower);
  Tensor ofZero = equal(exponent, 0).f32();
  auto power = [=](Tensor a) {
    return select(a > 0, exp(log(a) * exponent), ofZero);
  };
  return [=, &step](const Weight &x) {
    Tensor rate = step.rate(x), moves = rate > 0;
    Tensor a = step.state("sum_of_squares/" + x.name, x.w);
    Tensor z = step.state("linear/" + x.name, x.w);
    Tensor nextA = a + x.g * x.g, root = power(nextA);
    Tensor nextZ = z + x.g - x.w * (root - power(a)) / rate;
    step.update("sum_of_squares/" + x.name, a, select(moves, nextA, a));
    step.update("linear/" + x.name, z, select(moves, nextZ, z));
    Tensor w = (sign(nextZ) * l1 - nextZ) / (root / rate + twiceL2);
    return select(moves, select(max(nextZ, -nextZ) > l1, w, 0), x.w);
  };
}

/// `adam` and `adamw` differ only in the driver's default for their decay.
static constexpr std::array<std::pair<StringRef, Rule (*)(Step &)>, 8>
    kOptimizers{{{"adamw", adam},
                 {"adam", adam},
                 {"sgd", sgd},
                 {"momentum", momentum},
                 {"rmsprop", rmsprop},
                 {"decayed-adagrad", decayedAdagrad},
                 {"ftrl", ftrl},
                 {"lamb", lamb}}};

std::vector<std::string> getOptimizerNames() {
  auto names = llvm::make_first_range(kOptimizers);
  return {names.begin(), names.end()};
}

LogicalResult optimize(Signature &signature, ArrayRef<Weight> weights,
                       const OptimizeOptions &options, Exchange exchange) {
  StringRef optimizer = options.optimizer;
  Location location = signature.getFunction().getLoc();
  const auto *found = llvm::find_if(
      kOptimizers, [&](const auto &entry) { return entry.first == optimizer; });
  if (found == kOptimizers.end())
    return emitError(location) << "unknown optimizer '" << optimizer << "'";
  if (options.adamForm != "pytorch" && options.adamForm != "tensorflow")
    return emitError(location)
           << "unknown Adam form '" << options.adamForm << "'";

  Step step(signature, options, exchange);
  Rule rule = found->second(step);
  for (const Weight &x : weights) {
    if (x.placement == Placement::Local && !exchange)
      return emitError(location) << "the gradient of '" << x.name
                                 << "' is local; run train-dgc instead";
    if (x.isDistributedTable() && optimizer != "sgd")
      emitWarning(location) << "the distributed table '" << x.getWholeName()
                            << "' is trained by sgd, not by " << optimizer;
    step.apply(x, x.isDistributedTable() ? sgd(step) : rule);
  }
  return success();
}

namespace {
struct OptimizePass : impl::OptimizeBase<OptimizePass> {
  using Base::Base;
  void runOnOperation() override {
    auto rewrite = [&](Signature &signature, ArrayRef<Weight> weights) {
      return optimize(signature, weights,
                      {optimizer, adamForm, adamEpsilon, nesterov, centered});
    };
    if (failed(rewriteGradients(getOperation(), rewrite)))
      signalPassFailure();
  }
};
} // namespace

} // namespace cogway
