// Wraps each group of primitives, with the views it reads, in a train.fusion.

#include "cogway/Analysis/FusionGroups.h"
#include "lib/Transforms/Support.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/CSE.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway {
#define GEN_PASS_DEF_FUSE
#include "Transforms/Passes.h.inc"

namespace {
class Fuser {
public:
  /// Decides up front what is a view, since fusing hides where values come
  /// from.
  explicit Fuser(func::FuncOp function) {
    forEachCommandBlock(function, [&](Block &block) {
      for (Operation &op : block)
        if (isView(&op))
          views.insert(&op);
    });
    forEachCommandBlock(function, [&](Block &block) {
      // Backward, so that a stored copy's own operands get their turn.
      for (Operation &op : llvm::reverse(block))
        for (OpOperand &use : op.getOpOperands())
          if (needsMemory(use))
            store(use);
    });
    forEachCommandBlock(function, [&](Block &block) { eraseDead(block); });
  }

  void fuse(Block &block, int64_t longestRow) {
    for (ArrayRef<Operation *> group : findFusionGroups(
             block, [&](Operation *op) { return views.contains(op); },
             longestRow))
      wrap(group);
    sortInOrder(block);
    eraseDead(block);
  }

private:
  static bool isOverwritten(OpOperand &use) {
    auto skeleton = dyn_cast<SkeletonOp>(use.getOwner());
    return skeleton && skeleton.getOverwritten() == &use;
  }

  /// Whether the value must be laid out in a buffer.
  static bool needsMemory(OpOperand &use) {
    return isOverwritten(use) || isCollective(use.getOwner()) ||
           isa<func::ReturnOp, YieldOp, ChunkedOp, FusionOp, BarrierOp,
               ReshapeOp>(use.getOwner());
  }

  /// Gives `use` a copy of its view that is computed like any other op. Kernels
  /// that were formed earlier share theirs, which stays outside any loop.
  void store(OpOperand &use) {
    Operation *view = use.get().getDefiningOp();
    if (!views.contains(view))
      return;
    if (!isa<FusionOp, BarrierOp>(use.getOwner()))
      return use.set(OpBuilder(use.getOwner()).clone(*view)->getResult(0));
    Operation *copy = OpBuilder(view->getNextNode()).clone(*view);
    view->replaceUsesWithIf(copy->getResults(), [](OpOperand &other) {
      return isa<FusionOp, BarrierOp>(other.getOwner());
    });
  }

  void eraseDead(Block &block) {
    eraseDeadOps(block, [&](Operation *op) { views.erase(op); });
  }

  /// The kernel under construction.
  struct Body {
    Block *block;
    SmallVector<Value> inputs;
    IRMapping inside;

    Value addInput(Value value) {
      inputs.push_back(value);
      return block->addArgument(value.getType(), value.getLoc());
    }
  };

  void copyInto(Body &body, Operation *op) {
    SmallVector<Value> operands;
    for (OpOperand &use : op->getOpOperands()) {
      Value value = use.get();
      if (isOverwritten(use)) {
        operands.push_back(body.addInput(value));
        continue;
      }
      if (!body.inside.contains(value)) {
        if (views.contains(value.getDefiningOp()))
          copyInto(body, value.getDefiningOp());
        else
          body.inside.map(value, body.addInput(value));
      }
      operands.push_back(body.inside.lookup(value));
    }
    Operation *clone = op->clone(body.inside);
    clone->setOperands(operands);
    body.block->push_back(clone);
  }

  /// Whether anything but the group reads `value`, perhaps through views.
  bool escapes(Value value, const DenseSet<Operation *> &group) const {
    return llvm::any_of(value.getUsers(), [&](Operation *user) {
      return views.contains(user) ? escapes(user->getResult(0), group)
                                  : !group.contains(user);
    });
  }

  /// Erases `op`, and first the views of it that only its group read.
  void eraseWithViews(Operation *op) {
    while (!op->use_empty())
      eraseWithViews(*op->user_begin());
    views.erase(op);
    op->erase();
  }

  void wrap(ArrayRef<Operation *> group) {
    Region region;
    Body body{&region.emplaceBlock(), {}, {}};
    DenseSet<Operation *> members(group.begin(), group.end());
    SmallVector<Value> outputs, yields;
    for (Operation *op : group) {
      copyInto(body, op);
      // A skeleton writes all of its results, even those that nothing reads.
      for (Value result : op->getResults()) {
        if (result.use_empty() || escapes(result, members)) {
          outputs.push_back(result);
          yields.push_back(body.inside.lookup(result));
        }
      }
    }

    Builder b(group.back()->getLoc(), group.back());
    auto fusion =
        FusionOp::create(b, ValueRange(outputs).getTypes(), body.inputs);
    fusion.getRegion().takeBody(region);
    b.setInsertionPointToEnd(fusion.getBody());
    YieldOp::create(b, yields);
    for (auto [old, result] : llvm::zip_equal(outputs, fusion.getResults()))
      old.replaceAllUsesWith(result);
    for (Operation *op : llvm::reverse(group))
      eraseWithViews(op);

    // What the backward pass rebuilds may have landed beside its original.
    IRRewriter rewriter(fusion);
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, fusion);
  }

  DenseSet<Operation *> views;
};

struct FusePass : impl::FuseBase<FusePass> {
  using Base::Base;
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    WalkResult walk = function.getBody().walk([](Operation *op) -> WalkResult {
      if (isa<CompositeOp>(op) && !isa<SkeletonOp>(op))
        return op->emitOpError("is a composite; run train-decompose first");
      if (isa<MarkOp>(op))
        return op->emitOpError("is still there; run train-recompute first");
      if (!isa<TrainDialect>(op->getDialect()) && !isa<func::ReturnOp>(op))
        return op->emitOpError("cannot run in a kernel");
      return success();
    });
    if (walk.wasInterrupted())
      return signalPassFailure();
    Fuser fuser(function);
    forEachCommandBlock(function,
                        [&](Block &block) { fuser.fuse(block, longestRow); });
  }
};
} // namespace

} // namespace cogway
