// Moves launch regions into kernels, and shares the equal ones.

#include "dialects/Exec/Ops.h"
#include "lib/Transforms/Support.h"

#include <map>

using namespace mlir;
using namespace cogway::train;

namespace cogway {
#define GEN_PASS_DEF_OUTLINE
#include "Transforms/Passes.h.inc"

/// Replaces each stream with its index in the list returned.
static SmallVector<int32_t> extractStreams(Block &body) {
  SmallVector<int32_t> streams;
  for (RandomOp op : body.getOps<RandomOp>()) {
    IntegerAttr stream = op.getStreamAttr();
    op.setStreamAttr(OpBuilder(op).getI64IntegerAttr(std::ssize(streams)));
    streams.push_back(stream ? static_cast<int32_t>(stream.getInt()) : 0);
  }
  return streams;
}

static size_t hashBody(Block &body) {
  llvm::hash_code hash(0);
  for (Operation &op : body)
    hash =
        llvm::hash_combine(hash, OperationEquivalence::computeHash(
                                     &op, OperationEquivalence::ignoreHashValue,
                                     OperationEquivalence::ignoreHashValue,
                                     OperationEquivalence::IgnoreLocations));
  return hash;
}

/// Such as `matmul_2048x768`: the op with a skeleton, and the largest result.
static std::string describe(Block &body) {
  std::string name = "map";
  for (Operation &op : body) {
    if (isa<SkeletonOp>(op)) {
      name = op.getName().stripDialect();
      break;
    }
    if (isa<ReduceOp, PartialSumOp>(op))
      name = "reduce";
  }
  Value largest =
      *llvm::max_element(body.back().getOperands(), [](Value lhs, Value rhs) {
        return typeOf(lhs).getBytes() < typeOf(rhs).getBytes();
      });
  for (auto [index, dim] : llvm::enumerate(typeOf(largest).getShape()))
    name += (index ? "x" : "_") + std::to_string(dim.getBound());
  return name;
}

static void outline(ModuleOp module) {
  SymbolTable symbols(module);
  std::map<size_t, SmallVector<exec::KernelOp>> kernels;
  module.walk([&](exec::LaunchOp launch) {
    SmallVector<int32_t> streams = extractStreams(*launch.getBody());
    SmallVector<exec::KernelOp> &similar = kernels[hashBody(*launch.getBody())];
    auto *kernel = llvm::find_if(similar, [&](exec::KernelOp other) {
      return OperationEquivalence::isRegionEquivalentTo(
          &other.getRegion(), &launch.getRegion(),
          OperationEquivalence::IgnoreLocations);
    });
    Builder b(launch.getLoc(), launch.getContext());
    if (kernel == similar.end()) {
      kernel = &similar.emplace_back(
          exec::KernelOp::create(b, describe(*launch.getBody())));
      kernel->getRegion().takeBody(launch.getRegion());
      symbols.insert(*kernel,
                     launch->getParentOfType<exec::EntryOp>()->getIterator());
    }
    b.setInsertionPoint(launch);
    exec::DispatchOp::create(b, kernel->getSymName(), launch.getIns(),
                             launch.getOuts(), streams)
        ->setDiscardableAttrs(launch->getDiscardableAttrDictionary());
    launch.erase();
  });
}

namespace {
struct OutlinePass : impl::OutlineBase<OutlinePass> {
  void runOnOperation() override { outline(getOperation()); }
};
} // namespace

} // namespace cogway
