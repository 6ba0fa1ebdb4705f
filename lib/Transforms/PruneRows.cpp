// Moves gathers up through ops that treat rows alike.

#include "lib/Transforms/Support.h"

#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Analysis/TopologicalSortUtils.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway {
#define GEN_PASS_DEF_PRUNEROWS
#include "Transforms/Passes.h.inc"

static bool dependsOn(Value value, Operation *op) {
  BackwardSliceOptions options;
  options.omitBlockArguments = options.inclusive = true;
  SetVector<Operation *> sources;
  Operation *producer = value.getDefiningOp();
  return producer && (failed(getBackwardSlice(producer, &sources, options)) ||
                      sources.contains(op));
}

namespace {
class Pruner {
public:
  explicit Pruner(Block &block) : block(block) {}

  void run() {
    exposeGathers();
    // Backward, so that all readers of a value have become gathers by its turn.
    for (Operation *op :
         llvm::to_vector(llvm::make_pointer_range(llvm::reverse(block))))
      if (!erased.contains(op))
        prune(op);
    for (Operation *op : erased)
      op->erase();
    sortTopologically(&block, block.without_terminator());
    eraseDeadOps(block);
  }

private:
  void exposeGathers() {
    for (Operation &op : llvm::make_early_inc_range(block)) {
      if (isa<FirstRowsOp, LastRowsOp>(op)) {
        Builder b(op.getLoc(), &op);
        op.replaceAllUsesWith(unwrap(decompose(b, cast<CompositeOp>(op))));
        op.erase();
      }
    }
  }

  /// The lists of rows that are read of `value`, if gathers alone read it and
  /// none asks for as many rows as it has.
  SetVector<Value> findPicks(Value value) const {
    SetVector<Value> picks;
    const Dim &rows = typeOf(value).getShape().front();
    for (Operation *user : value.getUsers()) {
      auto gather = dyn_cast<GatherOp>(user);
      if (!gather || gather.getIndices() == value || gather.getFrozenRow() ||
          dependsOn(gather.getIndices(), value.getDefiningOp()))
        return {};
      ArrayRef<Dim> count = gather.getIndices().getType().getShape();
      if (count.size() != 1 || count[0] == rows ||
          (count[0].getBound() > rows.getBound() &&
           !joined.contains(gather.getIndices())))
        return {};
      picks.insert(gather.getIndices());
    }
    return picks;
  }

  void prune(Operation *op) {
    std::optional<SmallVector<unsigned>> rowOperands = findRowOperands(op);
    if (!rowOperands || op->getNumResults() != 1)
      return;
    Value result = op->getResult(0);
    SetVector<Value> picks = findPicks(result);
    if (picks.empty())
      return;

    Builder b(op->getLoc(), op);
    Tensor rows(b, picks.front());
    if (picks.size() > 1) {
      rows = concat(wrap(b, picks.getArrayRef()), 0);
      joined.insert(rows.get());
    }
    SmallVector<Value> operands(op->getOperands());
    for (unsigned index : *rowOperands)
      operands[index] = gather({b, operands[index]}, rows).get();
    Operation *pruned = b.clone(*op);
    pruned->setOperands(operands);
    Shape shape = typeOf(result).getShape();
    shape[0] = rows.getShape()[0];
    pruned->getResult(0).setType(typeOf(result).with(shape));

    Dim start;
    for (Value pick : picks) {
      const Dim &count = typeOf(pick).getShape()[0];
      Tensor part(b, pruned->getResult(0));
      if (picks.size() > 1)
        part = part.slice(0, start, count);
      for (Operation *user : result.getUsers())
        if (cast<GatherOp>(user).getIndices() == pick)
          user->getResult(0).replaceAllUsesWith(part.get());
      start = start + count;
    }
    for (Operation *user : llvm::to_vector(result.getUsers()))
      retire(user);
    retire(op);
  }

  /// Leaves `op` in place until the walk is over, but reading nothing.
  void retire(Operation *op) {
    op->dropAllReferences();
    erased.insert(op);
  }

  Block &block;
  /// Lists made of several others, each of which was short enough.
  DenseSet<Value> joined;
  DenseSet<Operation *> erased;
};

struct PruneRowsPass : impl::PruneRowsBase<PruneRowsPass> {
  void runOnOperation() override {
    for (Block &block : getOperation().getBody())
      Pruner(block).run();
  }
};
} // namespace

} // namespace cogway
