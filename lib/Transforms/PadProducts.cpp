// Pads the sizes of matrix products, so that all rows start aligned.

#include "lib/Transforms/Epilogue.h"
#include "lib/Transforms/Support.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway {
#define GEN_PASS_DEF_PADPRODUCTS
#include "Transforms/Passes.h.inc"

/// Multiples of 8 elements reach the fast kernels, and those of 64 also fill
/// whole cache lines. Short sizes are not worth a copy.
static Dim getPadded(const Dim &dim) {
  constexpr int64_t kShortest = 256, kAligned = 8, kMultiple = 64;
  std::optional<int64_t> size = dim.getStatic();
  if (!size || *size < kShortest || *size % kAligned == 0)
    return dim;
  return static_cast<int64_t>(llvm::alignTo(*size, kMultiple));
}

static bool isSummedDownColumns(Operation *reader) {
  if (isa<CastOp>(reader) && reader->hasOneUse())
    reader = *reader->user_begin();
  auto reduce = dyn_cast<ReduceOp>(reader);
  return reduce && !reduce.isAlongRows();
}

namespace {
class Padder {
public:
  void rewrite(MatmulOp op) {
    Value lhs = pad(op.getLhs()), rhs = pad(op.getRhs());
    if (lhs == op.getLhs() && rhs == op.getRhs())
      return;
    // The slice comes last, so that the library can still add and round.
    Epilogue epilogue(op);
    Value old = epilogue.addend ? op.getResult() : epilogue.result;
    Builder b(op.getLoc(), old.getDefiningOp());
    Tensor wide = matmul({b, lhs}, {b, rhs});
    if (epilogue.bias)
      wide = wide + Tensor(b, pad(epilogue.bias));
    wide = wide.cast(typeOf(old).getElement());
    for (auto [dim, size] : llvm::enumerate(op.getType().getShape()))
      if (wide.getShape()[dim] != size)
        wide = wide.slice(static_cast<int64_t>(dim), 0, size);
    old.replaceAllUsesWith(wide.get());
  }

private:
  /// Pads what is stored, beneath any transpose, and once for all products.
  Value pad(Value matrix) {
    if (Value known = padded.lookup(matrix))
      return known;
    Builder b(matrix.getLoc(), matrix.getContext());
    b.setInsertionPointAfterValue(matrix);
    Tensor x(b, matrix);
    int64_t rank = x.getRank();
    auto transpose = matrix.getDefiningOp<TransposeOp>();
    if (transpose && transpose.swapsLastTwo()) {
      if (Value input = pad(transpose.getInput());
          input != transpose.getInput())
        x = Tensor(b, input).transpose();
      return padded[matrix] = x.get();
    }
    for (int64_t dim : axes(std::max<int64_t>(rank - 2, 0), rank)) {
      Shape shape = x.getShape();
      shape[dim] = getPadded(shape[dim]) - shape[dim];
      if (shape[dim] != 0)
        x = concat({x, constant(b, x.getType().with(shape), 0)}, dim);
    }
    // A bias's gradient reads the padded rows too, so that only they are
    // stored.
    if (rank == 2 && x.getShape()[0] == typeOf(matrix).getShape()[0] &&
        x.get() != matrix && !isViewOfArgument(matrix))
      matrix.replaceUsesWithIf(
          x.slice(1, 0, typeOf(matrix).getShape()[1]).get(),
          [](OpOperand &use) { return isSummedDownColumns(use.getOwner()); });
    return padded[matrix] = x.get();
  }

  DenseMap<Value, Value> padded;
};

struct PadProductsPass : impl::PadProductsBase<PadProductsPass> {
  void runOnOperation() override {
    forEachCommandBlock(getOperation(), [](Block &block) {
      Padder padder;
      for (MatmulOp op : llvm::to_vector(block.getOps<MatmulOp>()))
        padder.rewrite(op);
      eraseDeadOps(block);
    });
  }
};
} // namespace

} // namespace cogway
