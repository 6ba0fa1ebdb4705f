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

static Tensor add(Tensor sum, Tensor part) { return sum ? sum + part : part; }

static void clip(Signature &signature, ArrayRef<Weight> weights, StringRef kind,
                 ArrayRef<std::string> only) {
  llvm::StringSet<> chosen(llvm::from_range, only);
  auto isChosen = [&](const Weight &x) {
    return chosen.empty() || chosen.contains(x.name);
  };
  Unscaler unscaler(signature, weights);

  Tensors squares;
  Tensor ofChosen, ofOthers;
  for (const Weight &x : weights) {
    Tensor g = unscaler.read(x);
    squares.push_back(sumAll(g * g));
    Tensor &sum = isChosen(x) ? ofChosen : ofOthers;
    sum = add(sum, squares.back());
  }
  Tensor norm = sqrt(ofChosen ? add(ofOthers, ofChosen) : ofOthers);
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
    } else {
      g = unscaler.multiply(x, global ? global : shrink(sqrt(square)));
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
