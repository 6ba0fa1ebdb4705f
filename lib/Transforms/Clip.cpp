// The gradient's norm, which is also the finite check, and the kinds of
// clipping.

#include "lib/Transforms/Gradients.h"

#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway {
#define GEN_PASS_DEF_CLIP
#include "Transforms/Passes.h.inc"

namespace {
/// Reads gradients from before their division by the loss scale. Each reader
/// unscales for itself, so the unscaled gradients are never stored.
class Unscaler {
public:
  Unscaler(Signature &signature, ArrayRef<Weight> weights) {
    Tensor scale = findInput(signature, abi::input::kLossScale);
    if (scale && llvm::all_of(weights, [&](const Weight &x) {
          return isDivided(x.g, scale);
        }))
      inverse = 1 / scale;
  }

  /// The unscaled gradient.
  Tensor read(const Weight &x) const {
    return inverse ? getScaled(x) * inverse : x.g;
  }

  /// What `multiply` takes, to multiply by the scalar `factor`.
  Tensor prepare(Tensor factor) const {
    return inverse ? factor * inverse : factor;
  }
  Tensor multiply(const Weight &x, Tensor prepared) const {
    return (inverse ? getScaled(x) : x.g) * prepared;
  }

private:
  static bool isDivided(Tensor gradient, Tensor scale) {
    auto division = gradient.get().getDefiningOp<DivOp>();
    if (!division)
      return false;
    Value divisor = division.getRhs();
    if (auto broadcast = divisor.getDefiningOp<BroadcastOp>())
      divisor = broadcast.getInput();
    return divisor == scale.get();
  }

  static Tensor getScaled(const Weight &x) {
    return {x.g.getBuilder(), x.g.get().getDefiningOp<DivOp>().getLhs()};
  }

  Tensor inverse;
};
} // namespace

static Tensor add(Tensor lhs, Tensor rhs) {
  return lhs && rhs ? lhs + rhs : lhs ? lhs : rhs;
}

namespace {
/// A sum of squares. All parts that differ between ranks travel as one number.
struct Total {
  Tensor finish() const { return add(shared, own ? allReduce(own) : own); }
  Tensor shared, own;
};
} // namespace

static void clip(Signature &signature, ArrayRef<Weight> weights, StringRef kind,
                 ArrayRef<std::string> only) {
  llvm::StringSet<> chosen(llvm::from_range, only);
  auto isChosen = [&](const Weight &x) {
    return chosen.empty() || chosen.contains(x.getWholeName());
  };
  Unscaler unscaler(signature, weights);

  auto ranks = static_cast<double>(getRanks(signature));
  Tensors squares;
  Total chosenTotal, otherTotal;
  for (const Weight &x : weights) {
    Tensor g = unscaler.read(x);
    Tensor square = sumAll(g * g);
    // Its limit is the root of `ranks` times as high.
    if (x.placement == Placement::Local)
      square = square / ranks;
    squares.push_back(square);
    Total &total = isChosen(x) ? chosenTotal : otherTotal;
    Tensor &sum = x.placement == Placement::Summed ? total.shared : total.own;
    sum = add(sum, square);
  }
  Tensor ofChosen, ofOthers;
  if (weights.front().placement == Placement::Block) {
    // Either kind of parameter may lie on other servers alone.
    ofChosen = sumOverServers(signature, "clipped", chosenTotal.own);
    if (!only.empty())
      ofOthers = sumOverServers(signature, "unclipped", otherTotal.own);
  } else {
    ofChosen = chosenTotal.finish();
    ofOthers = otherTotal.finish();
  }
  Tensor norm = sqrt(add(ofOthers, ofChosen));
  signature.addResult(kOutput, abi::output::kGradNorm, norm);

  auto shrink = [&](Tensor length) {
    Tensor limit = signature.scalarInput(abi::input::kClipNorm);
    return unscaler.prepare(select(limit > 0, limit / max(length, limit), 1));
  };
  Tensor global;
  if (kind == abi::clip::kGlobalNorm && ofChosen)
    global = shrink(ofOthers ? sqrt(ofChosen) : norm);
  for (auto [x, square] : llvm::zip_equal(weights, squares)) {
    Tensor g;
    if (!isChosen(x)) {
      g = unscaler.read(x);
    } else if (kind == abi::clip::kValue) {
      Tensor low = signature.scalarInput(abi::input::kClipLow);
      Tensor high = signature.scalarInput(abi::input::kClipHigh);
      g = min(max(unscaler.read(x), low), high);
    } else if (global) {
      g = unscaler.multiply(x, global);
    } else {
      g = unscaler.multiply(x, shrink(sqrt(x.sumParts("gradient", square))));
    }
    signature.addResult(kGradient, x.name, g);
  }
}

namespace {
struct ClipPass : impl::ClipBase<ClipPass> {
  using Base::Base;
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    auto rewrite = [&](Signature &signature,
                       ArrayRef<Weight> weights) -> LogicalResult {
      if (!llvm::is_contained(abi::clip::kAll, kind.getValue()))
        return emitError(function.getLoc())
               << "unknown kind of clipping '" << kind << "'";
      if (failed(checkStage(signature, Stage::Clip)))
        return failure();
      if (kind != abi::clip::kTensorNorm &&
          llvm::any_of(weights, [](const Weight &x) {
            return x.placement == Placement::Local;
          }))
        return emitError(function.getLoc(),
                         "local gradients take only tensor-norm clipping");
      clip(signature, weights, kind, only);
      return success();
    };
    if (failed(rewriteGradients(function, rewrite)))
      return signalPassFailure();
    if (!function.isExternal())
      eraseDeadOps(function.front());
  }
};
} // namespace

} // namespace cogway
