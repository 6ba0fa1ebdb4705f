// Makes a step data-parallel.

#include "lib/Transforms/Gradients.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway {
#define GEN_PASS_DEF_DISTRIBUTE
#include "Transforms/Passes.h.inc"

/// Moves the cheap ops that finish a gradient up to where their operands are
/// ready, so that its collective can start there.
static void hoist(Operation *op) {
  if (!op || !(isa<PointwiseOp>(op) || op->hasTrait<View>()))
    return;
  Operation *latest = nullptr;
  for (Value operand : op->getOperands()) {
    Operation *producer = operand.getDefiningOp();
    if (operand.hasOneUse())
      hoist(producer);
    if (producer && (!latest || latest->isBeforeInBlock(producer)))
      latest = producer;
  }
  if (latest)
    op->moveAfter(latest);
  else
    op->moveBefore(&op->getBlock()->front());
}

static Placement choosePlacement(const Weight &x,
                                 const DistributeOptions &options) {
  if (x.ids)
    return Placement::Summed;
  int64_t elements = product(x.w.getShape()).getBound();
  if (options.localFrom > 0 && elements >= options.localFrom)
    return Placement::Local;
  bool isSharded = options.shardFrom > 0 && elements >= options.shardFrom &&
                   x.w.getRank() > 0 &&
                   x.w.getShape().front().getBound() >= options.ranks;
  return isSharded ? Placement::Sharded : Placement::Summed;
}

static Tensor exchange(Signature &signature, const Weight &x,
                       const DistributeOptions &options) {
  Builder &b = signature.getBuilder();
  Placement placement = choosePlacement(x, options);
  place(signature, x, placement);
  Tensor g;
  {
    OpBuilder::InsertionGuard guard(b);
    hoist(x.g.get().getDefiningOp());
    b.setInsertionPointAfterValue(x.g.get());
    // The loss was divided by the counts of all ranks.
    if (placement == Placement::Local)
      return x.g * options.ranks;
    g = x.g.cast(getMatrixElement(b, options.transport));
    if (placement == Placement::Summed)
      return allReduce(g).f32();
    g = reduceScatter(g, llvm::divideCeilSigned(g.getShape().front().getBound(),
                                                options.ranks));
  }
  return Shard(signature, x.w, g).clearPadding(g.f32());
}

/// After each rank has clipped its own gradient, all must still skip a step
/// together.
static void agreeOnNorm(Signature &signature, int64_t ranks) {
  for (const Port &port : signature.takeResults(kOutput))
    signature.addResult(kOutput, port.name,
                        port.name == abi::output::kGradNorm
                            ? sqrt(allReduce(port.tensor * port.tensor) / ranks)
                            : port.tensor);
}

static LogicalResult distribute(func::FuncOp function,
                                const DistributeOptions &options) {
  return rewriteGradients(
      function,
      [&](Signature &signature, ArrayRef<Weight> weights) -> LogicalResult {
        auto error = [&] {
          return emitError(function.getLoc()) << "train-distribute ";
        };
        if (function->hasAttr(kRanks))
          return error() << "has already run";
        if (findInput(signature, abi::input::kWeightDecay))
          return error() << "must run before train-regularize";
        if (options.localFrom > 0 &&
            signature.findResult(kOutput, abi::output::kGradNorm))
          return error() << "with local-from must run before train-clip";
        function->setAttr(
            kRanks, signature.getBuilder().getI64IntegerAttr(options.ranks));
        for (const Weight &x : weights)
          signature.addResult(kGradient, x.name,
                              exchange(signature, x, options));
        agreeOnNorm(signature, options.ranks);
        return success();
      });
}

static LogicalResult distribute(ModuleOp module, DistributeOptions options) {
  if (options.ranks < 1)
    return emitError(module.getLoc(), "there must be at least one rank");
  if (options.transport != "f32" && options.transport != "bf16")
    return emitError(module.getLoc())
           << "unknown transport '" << options.transport << "'";

  SmallVector<func::FuncOp> functions(module.getOps<func::FuncOp>());
  func::FuncOp dense;
  if (options.denseStep) {
    func::FuncOp step = findFunction(module, abi::entry::kStep,
                                     "run train-accumulate with keep-step");
    if (!step)
      return failure();
    dense = step.clone();
    dense.setName(abi::entry::kDenseStep);
    module.push_back(dense);
  }
  for (func::FuncOp function : functions)
    if (failed(distribute(function, options)))
      return failure();
  options.localFrom = 0;
  return dense ? distribute(dense, options) : success();
}

namespace {
struct DistributePass : impl::DistributeBase<DistributePass> {
  using Base::Base;
  void runOnOperation() override {
    if (failed(distribute(getOperation(),
                          {ranks, transport, shardFrom, localFrom, denseStep})))
      signalPassFailure();
  }
};
} // namespace

} // namespace cogway
