// Joins collectives into buckets.

#include "lib/Transforms/Support.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway {
#define GEN_PASS_DEF_BUCKET
#include "Transforms/Passes.h.inc"

using Collectives = SmallVector<Operation *>;

static int64_t getBytes(Operation *op) {
  int64_t bytes = 0;
  for (auto [operand, result] :
       llvm::zip_equal(op->getOperands(), op->getResults()))
    bytes += std::max(typeOf(operand).getBytes(), typeOf(result).getBytes());
  return bytes;
}

/// The collectives that could be one op, in order. Those with equally long
/// chains of collectives before them cannot depend on each other.
static SmallVector<Collectives> findAlike(Block &block) {
  DenseMap<Operation *, int64_t> depths;
  llvm::MapVector<std::tuple<OperationName, Type, int64_t>, Collectives> alike;
  for (Operation &op : block) {
    int64_t depth = 0;
    for (Value value : getReads(&op))
      depth = std::max(depth, depths.lookup(value.getDefiningOp()));
    if (isCollective(&op))
      alike[{op.getName(), typeOf(op.getResult(0)).getElement(), depth++}]
          .push_back(&op);
    depths[&op] = depth;
  }
  return llvm::to_vector(llvm::make_second_range(alike));
}

static void join(ArrayRef<Operation *> members) {
  OperationState state(members.back()->getLoc(), members.back()->getName());
  for (Operation *op : members) {
    state.addOperands(op->getOperands());
    state.addTypes(op->getResultTypes());
  }
  ResultRange results = OpBuilder(members.back()).create(state)->getResults();
  for (Operation *op : members) {
    op->replaceAllUsesWith(results.take_front(op->getNumResults()));
    results = results.drop_front(op->getNumResults());
    op->erase();
  }
}

/// Enough buckets that little is left to send when the backward pass ends, each
/// large enough to reach a link's full rate.
static int64_t chooseLimit(ArrayRef<Operation *> ops) {
  constexpr int64_t kBuckets = 16, kSmallest = 1 << 20, kLargest = 32 << 20;
  return std::clamp(llvm::sum_of(llvm::map_range(ops, getBytes)) / kBuckets,
                    kSmallest, kLargest);
}

static void bucket(Block &block, int64_t limit) {
  SmallVector<Collectives> kinds = findAlike(block);
  for (ArrayRef<Operation *> ops : kinds) {
    int64_t most = limit > 0 ? limit : chooseLimit(ops);
    while (!ops.empty()) {
      size_t count = 1;
      for (int64_t bytes = getBytes(ops[0]); count < ops.size(); ++count)
        if (bytes += getBytes(ops[count]); bytes > most)
          break;
      join(ops.take_front(count));
      ops = ops.drop_front(count);
    }
  }
  if (!kinds.empty())
    sortInOrder(block);
}

namespace {
struct BucketPass : impl::BucketBase<BucketPass> {
  using Base::Base;
  void runOnOperation() override {
    for (Block &block : getOperation().getBody()) {
      for (AwaitOp await : block.getOps<AwaitOp>()) {
        await.emitError("train-bucket must run before train-schedule");
        return signalPassFailure();
      }
      bucket(block, bytes);
    }
  }
};
} // namespace

} // namespace cogway
