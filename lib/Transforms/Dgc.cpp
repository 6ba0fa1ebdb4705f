// Deep Gradient Compression: each rank sends only the largest entries of what
// it would add to a weight, and keeps the rest for later.
//
// What it would add is the optimizer's own direction, from state of this
// rank's. For momentum that is the paper's momentum correction. With Nesterov
// the paper keeps `momentum` times this velocity, so only it must rescale at
// the switch.

#include "lib/Transforms/Optimize.h"
#include "runtime/ABI/Exchange.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway {
#define GEN_PASS_DEF_DGC
#include "Transforms/Passes.h.inc"

namespace {
class Compressor {
public:
  Compressor(Signature &signature, double sparsity)
      : signature(signature), b(signature.getBuilder()), sparsity(sparsity),
        isFinite(findIsFinite(signature)) {}

  /// The mean of what the ranks send.
  Tensor exchange(const Weight &x, Tensor direction) {
    std::string name = ("residual/" + x.name).str();
    Tensor old = signature.argument(kOptimizerState, name, x.w.getType(),
                                    b.getNamedAttr(kPerRank, b.getUnitAttr()));
    // A step that is skipped selects among the old values, and erases none.
    Tensor residual = select(isFinite, old + direction, old);
    signature.addResult(kUpdates, name, residual);

    Tensor message = build<TopKOp>(b, getMessageType(x), residual);
    for (const std::string &state :
         {name, (kVelocity + x.name).str(), (kFirstMoment + x.name).str()})
      messages[state] = message;
    int64_t ranks = getRanks(signature);
    return build<DensifyOp>(b, x.w.getType(), allGather(message, ranks)) /
           ranks;
  }

  /// What was sent leaves the residual, and its momentum is forgotten.
  void eraseSent() {
    for (const Port &update : signature.takeResults(kUpdates)) {
      Tensor next = update.tensor;
      if (Tensor message = messages.lookup(update.name))
        next = build<EraseOp>(b, next.getType(), next, message, isFinite);
      signature.addResult(kUpdates, update.name, next);
    }
  }

private:
  train::TensorType getMessageType(const Weight &x) const {
    int64_t elements = product(x.w.getShape()).getBound();
    Symbol sent{std::string(abi::dimension::kSentOf) + std::to_string(elements),
                abi::countSent(elements, sparsity)};
    return train::TensorType::get({1, 2, sent}, b.getI32Type());
  }

  Signature &signature;
  Builder &b;
  double sparsity;
  Tensor isFinite;
  /// By the names of the states that they mask.
  llvm::StringMap<Tensor> messages;
};
} // namespace

static LogicalResult compress(Signature &signature, ArrayRef<Weight> weights,
                              double sparsity, const OptimizeOptions &options) {
  func::FuncOp function = signature.getFunction();
  auto error = [&] { return emitError(function.getLoc()) << "train-dgc "; };
  if (bool isInRange = sparsity >= 0 && sparsity < 1; !isInRange)
    return error() << "needs a sparsity from 0 to below 1";
  if (!llvm::is_contained(kDgcOptimizers, options.optimizer))
    return error() << "does not suit the optimizer " << options.optimizer;
  if (!function->hasAttr(kRanks))
    return error() << "must run after train-distribute";
  if (!findIsFinite(signature))
    return error() << "must run after train-clip, which checks for overflow";
  for (const Weight &x : weights)
    if (x.placement == Placement::Local &&
        product(x.w.getShape()).getBound() > INT32_MAX)
      return error() << "cannot index '" << x.name << "', which has over "
                     << INT32_MAX << " elements";

  Compressor compressor(signature, sparsity);
  if (failed(optimize(signature, weights, options,
                      std::bind_front(&Compressor::exchange, &compressor))))
    return failure();
  compressor.eraseSent();
  return success();
}

namespace {
struct DgcPass : impl::DgcBase<DgcPass> {
  using Base::Base;
  void runOnOperation() override {
    auto rewrite = [&](Signature &signature, ArrayRef<Weight> weights) {
      return compress(signature, weights, sparsity,
                      {optimizer, adamForm, adamEpsilon, nesterov, false});
    };
    if (failed(rewriteGradients(getOperation(), rewrite)))
      signalPassFailure();
  }
};
} // namespace

} // namespace cogway
