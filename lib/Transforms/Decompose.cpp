// Rewrites composites and reductions into what the kernel skeletons take.

#include "lib/Transforms/Support.h"

#include "llvm/Support/xxhash.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway {
#define GEN_PASS_DEF_DECOMPOSE
#define GEN_PASS_DEF_HOISTLITERALS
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

/// A sum over this many rows is short enough to be one chain of additions.
static constexpr int64_t kSerialRows = 64;

/// A scatter runs in parallel over the table's rows, which is no use for a
/// table of token types.
static Tensors splitScatter(Builder &b, ScatterAddOp op) {
  constexpr int64_t kMostRows = 4;
  Tensor table(b, op.getTable()), updates(b, op.getUpdates());
  int64_t rows = table.getShape().front().getStatic().value_or(0);
  ArrayRef<Dim> picks = op.getIndices().getType().getShape();
  if (table.getRank() != 2 || rows < 1 || rows > kMostRows ||
      product(picks).getBound() <= kSerialRows)
    return {};
  Tensor indices = Tensor(b, op.getIndices()).spread(updates.getShape());
  indices = min(max(indices, 0), rows - 1);
  Tensors sums;
  for (int64_t row = 0; row < rows; ++row)
    sums.push_back(
        sum(select(equal(indices, row), updates, 0), axes(0, std::ssize(picks)))
            .broadcast({1, table.getShape().back()}, {1}));
  return {table + concat(sums, 0)};
}

static Tensors splitReduction(Builder &b, ReduceOp reduction,
                              const SplitReductionsOptions &options) {
  if (reduction.getDims().empty() || !reduction.getType().isFloat())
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

  ArrayRef<Dim> summed = x.getShape().take_front(dims.size());
  ArrayRef<Dim> kept = x.getShape().drop_front(dims.size());
  int64_t rows = product(summed).getBound();
  if (!reduction.isSum() || dims != axes(0, std::ssize(dims)) || kept.empty() ||
      rows <= kSerialRows)
    return {};
  if (kept.size() > 1) {
    // A large result is parallel enough as it is.
    if (product(kept).getBound() > rows * kSerialRows)
      return {};
    return {sum(x.reshape({product(summed), product(kept)}), {0})
                .reshape(kept)
                .cast(element)};
  }
  // The sum of the parts may be split in turn, but only once more.
  int64_t most = rows > options.mostParts ? options.mostParts : kSerialRows;
  // Very wide rows are parallel enough with fewer, and each costs a row of f32.
  constexpr int64_t kMostElements = 1 << 22;
  most = std::min(
      most, std::max(kSerialRows,
                     kMostElements /
                         std::max<int64_t>(x.getShape().back().getBound(), 1)));
  Shape shape{
      std::clamp<int64_t>(rows / std::max<int64_t>(options.rowsPerPart, 2), 1,
                          std::max<int64_t>(most, 1)),
      x.getShape().back()};
  Tensor parts = build<PartialSumOp>(
      b, x.getType().with(shape).with(b.getF32Type()), x.f32());
  return {sum(parts, {0}).cast(element)};
}

/// Named by its contents, so that all entry points share it.
static Tensor hoist(Signature &signature, LiteralOp op) {
  ArrayRef<char> bytes = op.getValuesAttr().getRawData();
  std::string name;
  llvm::raw_string_ostream(name)
      << "literal/" << op.getType().getElement() << '/'
      << llvm::xxh3_64bits(StringRef(bytes.data(), bytes.size()));
  return signature.argument(kAccumulator, name,
                            op.getType().with(Dim(std::ssize(op.getValues()))),
                            NamedAttribute(kValues, op.getValuesAttr()));
}

namespace {
struct HoistLiteralsPass : impl::HoistLiteralsBase<HoistLiteralsPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function.getOps<LiteralOp>().empty())
      return;
    rewriteAll(function, [&](Builder &b, Operation *op) {
      auto literal = dyn_cast<LiteralOp>(op);
      if (!literal)
        return Tensors();
      Signature signature(function);
      return Tensors{Tensor(b, hoist(signature, literal).get())
                         .reshape(literal.getType().getShape())};
    });
  }
};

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
  using Base::Base;
  void runOnOperation() override {
    rewriteAll(getOperation(), [&](Builder &b, Operation *op) {
      if (auto reduction = dyn_cast<ReduceOp>(op))
        return splitReduction(b, reduction, {mostParts, rowsPerPart});
      auto scatter = dyn_cast<ScatterAddOp>(op);
      return scatter ? splitScatter(b, scatter) : Tensors();
    });
  }
};
} // namespace

} // namespace cogway
