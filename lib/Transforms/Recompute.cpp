// Rebuilds forward values in the backward pass.

#include "cogway/Transforms/RecomputePolicy.h"
#include "cogway/Transforms/RecomputeReport.h"
#include "lib/Transforms/ForwardPass.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway {
#define GEN_PASS_DEF_RECOMPUTE
#include "Transforms/Passes.h.inc"

using Fate = RebuildPlanner::Fate;
using Move = RebuildPlanner::Move;

namespace {
/// A *site* is a backward op, with the copies that go right before it.
class Rebuilder {
public:
  Rebuilder(const ForwardPass &forward, const RebuildPlanner &planner,
            Block &block)
      : forward(forward), planner(planner), block(block),
        b(block.getParentOp()->getLoc(), block.getParentOp()) {}

  void run() {
    for (Operation &op : block) {
      if (forward.contains(&op))
        continue;
      b.setInsertionPoint(&op);
      for (OpOperand &use : op.getOpOperands())
        if (isDropped(use.get()))
          use.set(serve(use.get()));
      site += !atSite.empty();
      atSite.clear();
      barriers.clear();
    }
  }

private:
  bool isDropped(Value value) const {
    return llvm::any_of(forward.findSources(value), [&](size_t source) {
      return planner.getFate(source) != Fate::Stored;
    });
  }

  Value protect(Value value) {
    if (!isa<train::TensorType>(value.getType()))
      return value;
    Value &barrier = barriers[value];
    if (!barrier)
      barrier =
          BarrierOp::create(b, value.getLoc(), value.getType(), value, site);
    return barrier;
  }

  Operation *copy(Operation *op, function_ref<Value(Value)> getOperand) {
    SmallVector<Value> operands =
        llvm::map_to_vector(op->getOperands(), getOperand);
    Operation *clone = b.clone(*op);
    clone->setOperands(operands);
    return clone;
  }

  /// What the backward pass reads in place of `value`. All of its readers share
  /// one copy.
  Value serve(Value value) {
    std::optional<size_t> index = forward.find(value);
    if (!index)
      return copy(value.getDefiningOp(),
                  [&](Value operand) { return serve(operand); })
          ->getResult(0);
    if (!served.contains(value)) {
      Value rebuilt = rebuild(value);
      // Or its reader would take the end of a product's epilogue, and leave a
      // wider value to be held.
      served[value] = held.contains(value) ? protect(held[value]) : rebuilt;
    }
    return served[value];
  }

  /// What a copy reads in place of `value`.
  Value rebuild(Value value) {
    if (Value known = atSite.lookup(value))
      return known;
    std::optional<size_t> index = forward.find(value);
    if (isa<BlockArgument>(value) ||
        (index && planner.getFate(*index) == Fate::Stored))
      return protect(value);
    if (!index && forward.findSources(value).empty())
      return value;
    if (Value earlier = held.lookup(value))
      return atSite[value] = protect(earlier);

    Operation *op = value.getDefiningOp();
    Operation *clone =
        copy(op, [&](Value operand) { return rebuild(operand); });
    for (auto [old, rebuilt] :
         llvm::zip_equal(op->getResults(), clone->getResults())) {
      index = forward.find(old);
      Fate fate = index ? planner.getFate(*index) : Fate::Transient;
      if (fate != Fate::Stored)
        atSite[old] = rebuilt;
      if (fate == Fate::Held)
        held[old] = rebuilt;
    }
    return atSite.at(value);
  }

  const ForwardPass &forward;
  const RebuildPlanner &planner;
  Block &block;
  Builder b;
  int64_t site = 0;
  DenseMap<Value, Value> atSite, barriers, held, served;
};
} // namespace

static std::string describe(const ForwardPass &forward, const Move &move) {
  bool reduces = false;
  for (size_t index : move.computed) {
    Operation *op = forward.results[index].getDefiningOp();
    if (SkeletonOp skeleton = findSkeleton(op))
      return skeleton.takesEpilogue()
                 ? "matrix products"
                 : skeleton->getName().stripDialect().str() + " outputs";
    reduces |= isa<ReduceOp>(op);
  }
  if (forward.marks[move.value] == kActivationMark)
    return "activation outputs";
  if (forward.marks[move.value] == kDropoutMark)
    return "attention dropout";
  if (isViewOfArgument(forward.results[move.value]))
    return "copies of weights";
  return reduces ? "norms and residual sums" : "pointwise results";
}

/// `total` is the time of the function with nothing rebuilt.
static void summarise(const ForwardPass &forward, ArrayRef<Move> moves,
                      double total, RecomputeReport &report) {
  DenseSet<Operation *> repeated;
  DenseSet<int64_t> layers;
  for (const Move &move : moves) {
    int64_t flops = 0;
    for (size_t index : move.computed) {
      SkeletonOp op = findSkeleton(forward.results[index].getDefiningOp());
      if (!op || !repeated.insert(op).second)
        continue;
      flops += op.getFlops().getBound();
      if (op.takesEpilogue() && forward.values[index].layer < forward.layers)
        layers.insert(forward.values[index].layer);
    }
    std::string what = describe(forward, move);
    auto item =
        std::ranges::find(report.items, what, &RecomputeReport::Item::what);
    if (item == report.items.end())
      item = report.items.insert(item, {.what = what});
    ++item->tensors;
    item->savedBytes += move.savedBytes;
    item->flops += flops;
    item->extraTime += move.cost / total;
    report.savedBytes += move.savedBytes;
    report.flops += flops;
    report.extraTime += move.cost / total;
  }
  std::ranges::sort(report.items, std::greater(),
                    &RecomputeReport::Item::savedBytes);
  report.layers = forward.layers;
  report.rebuiltLayers = layers.size();
}

static LogicalResult checkOrder(func::FuncOp function) {
  WalkResult walk = function.getBody().walk([](Operation *op) -> WalkResult {
    if (isa<CompositeOp>(op) && !isa<SkeletonOp>(op))
      return op->emitOpError("is a composite; run train-mark-activations and "
                             "train-decompose before train-recompute");
    if (isa<BarrierOp>(op))
      return op->emitOpError("shows that train-recompute has already run");
    if (isa<FusionOp>(op) && !findSkeleton(op))
      return op->emitOpError("is a kernel; run train-recompute before "
                             "train-fuse");
    if (!isa<TrainDialect>(op->getDialect()) && !isa<func::ReturnOp>(op))
      return op->emitOpError("cannot run in a kernel");
    return success();
  });
  return failure(walk.wasInterrupted());
}

/// Applies a list of policies, and warns of each that has no effect.
static void dropNamed(func::FuncOp function, const RecomputePolicy &policy,
                      const ForwardPass &forward, RebuildPlanner &planner) {
  auto dropMarked = [&](StringRef kind) {
    for (auto [index, mark] : llvm::enumerate(forward.marks))
      if (mark == kind)
        planner.dropCheaply(index);
    return llvm::is_contained(forward.marks, kind);
  };
  auto warn = [&](StringRef name, StringRef reason) {
    emitWarning(function.getLoc())
        << "recompute policy " << name << " has no effect: " << reason;
  };
  if (policy.activations && !dropMarked(kActivationMark))
    warn("gelu", "no activation feeds a matrix product");
  if (policy.attentionDropout && !dropMarked(kDropoutMark) &&
      llvm::none_of(function.getOps<SkeletonOp>(),
                    [](Operation *op) { return isa<RandomOp>(op); }))
    warn("attention-dropout", "no dropout feeds a product of activations");
  if (policy.layers > 0 && forward.layers < 2)
    warn("layer", "fewer than two layers end in train.layer_boundary");
  planner.dropLayers(std::min(policy.layers, forward.layers - 1));
}

/// Another micro-batch reads the weights twice, and reads and writes their
/// gradients' sums.
static double estimateSplitBytes(func::FuncOp function) {
  int64_t bytes = 0;
  for (const Port &port : Signature(function).getArguments(kParameter))
    bytes += port.tensor.getType().getBytes();
  return 4 * static_cast<double>(bytes);
}

static RecomputeReport recompute(func::FuncOp function,
                                 DenseSet<Operation *> ops,
                                 const RecomputePolicy &policy,
                                 const RecomputeOptions &options) {
  Block &block = function.front();
  ForwardPass forward(block, std::move(ops), options.elementCost);
  // The backward pass takes about twice the forward's time for cheap ops too.
  auto total = static_cast<double>(countFlops(block) + 1);
  for (const ForwardValue &value : forward.values)
    total += value.isCostly ? 0 : 3 * value.cost;
  RecomputeReport report;
  report.splitTime = estimateSplitBytes(function) * options.byteCost / total;

  int64_t layers = policy.isAuto && forward.layers == 0
                       ? inventLayers(forward.values)
                       : forward.layers;
  RebuildPlanner planner(forward.values, options.byteCost);
  if (policy.isAuto) {
    planner.dropFree();
    size_t free = planner.getMoves().size();
    RebuildPlanner utmost = planner;
    utmost.dropCheapest(SIZE_MAX, layers - 1);
    report.efforts.push_back({0, 0});
    for (const Move &move : ArrayRef(utmost.getMoves()).drop_front(free)) {
      auto [savedBytes, extraTime] = report.efforts.back();
      report.efforts.push_back(
          {savedBytes + move.savedBytes, extraTime + move.cost / total});
    }
    planner.dropCheapest(std::max<int64_t>(options.effort, 0), layers - 1);
  } else {
    dropNamed(function, policy, forward, planner);
  }
  summarise(forward, planner.getMoves(), total, report);
  Rebuilder(forward, planner, block).run();
  return report;
}

namespace {
struct RecomputePass : impl::RecomputeBase<RecomputePass> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(rewrite(getOperation())))
      signalPassFailure();
  }

  LogicalResult rewrite(func::FuncOp function) {
    llvm::Expected<RecomputePolicy> parsed = RecomputePolicy::parse(policy);
    if (!parsed)
      return emitError(function.getLoc(), llvm::toString(parsed.takeError()));
    DenseSet<Operation *> ops = findForwardOps(function);
    if (ops.empty() && function.getName() == abi::entry::kStep)
      return emitError(function.getLoc(), "@step has no backward pass; "
                                          "train-recompute runs after "
                                          "train-autodiff");
    if (ops.empty()) {
      function.walk([](MarkOp mark) {
        mark.replaceAllUsesWith(mark.getInput());
        mark.erase();
      });
      return success();
    }
    if (failed(checkOrder(function)))
      return failure();
    RecomputeReport result = recompute(function, std::move(ops), *parsed,
                                       {policy, effort, byteCost, elementCost});
    if (report && (reported.empty() || function.getName() == reported))
      *report = std::move(result);
    return success();
  }

  RecomputeReport *report = nullptr;
  std::string reported;
};
} // namespace

std::unique_ptr<Pass> createRecompute(RecomputeOptions options,
                                      RecomputeReport *report,
                                      StringRef reported) {
  auto pass = std::make_unique<RecomputePass>(std::move(options));
  pass->report = report;
  pass->reported = reported;
  return pass;
}

} // namespace cogway
