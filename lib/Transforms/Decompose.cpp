// Rewrites composites and reductions into what the kernel skeletons take.

#include "lib/Transforms/Support.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway {
#define GEN_PASS_DEF_DECOMPOSE
#define GEN_PASS_DEF_SPLITREDUCTIONS
#include "Transforms/Passes.h.inc"

/// Replaces each op for which `rewrite` builds results, then does the same to
/// what it built.
static void rewriteAll(func::FuncOp function,
                       function_ref<Tensors(Builder &, Operation *)> rewrite) {
  forEachCommandBlock(function, [&](Block &block) {
    for (Block::iterator next = block.begin(); next != block.end();) {
      Operation *op = &*next;
      Builder b(op->getLoc(), &block, std::next(next));
      Tensors results = rewrite(b, op);
      ++next;
      if (!results.empty()) {
        op->replaceAllUsesWith(unwrap(results));
        op->erase();
      }
    }
    eraseDeadOps(block);
  });
}

static Tensors splitReduction(Builder &b, Operation *op) {
  // Enough parts for many cores, each with enough rows to pay for its own sum.
  constexpr int64_t kMostParts = 64, kRowsPerPart = 32;
  auto reduction = dyn_cast<ReduceOp>(op);
  if (!reduction || reduction.getDims().empty())
    return {};
  Tensor x(b, reduction.getInput());
  Axes dims = reduction.getDims();
  int64_t last = x.getRank() - 1;
  Type element = x.getElement();
  if (dims.size() > 1 && dims.back() == last) {
    dims.pop_back();
    Tensor rows = reduce(x, reduction.getKind(), {last});
    return {reduce(rows, reduction.getKind(), dims).cast(element)};
  }

  int64_t rows = product(x.getShape().drop_back()).getBound();
  if (!reduction.isSum() || dims != axes(0, last) || rows <= kMostParts)
    return {};
  Shape shape{std::min(kMostParts, rows / kRowsPerPart), x.getShape().back()};
  Tensor parts = build<PartialSumOp>(
      b, x.getType().with(shape).with(b.getF32Type()), x.f32());
  return {sum(parts, {0}).cast(element)};
}

namespace {
struct DecomposePass : impl::DecomposeBase<DecomposePass> {
  using Base::Base;
  void runOnOperation() override {
    rewriteAll(getOperation(), [&](Builder &b, Operation *op) {
      auto composite = dyn_cast<CompositeOp>(op);
      if (!composite || (isa<SkeletonOp>(op) && !skeletons))
        return Tensors();
      return decompose(b, composite);
    });
  }
};

struct SplitReductionsPass : impl::SplitReductionsBase<SplitReductionsPass> {
  void runOnOperation() override { rewriteAll(getOperation(), splitReduction); }
};
} // namespace

} // namespace cogway
