// Runs matrix work in 16 bits, by each op's precision class.

#include "lib/Transforms/Support.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway {
#define GEN_PASS_DEF_MIXEDPRECISION
#include "Transforms/Passes.h.inc"

static bool isFloat(Value value) {
  auto type = dyn_cast<train::TensorType>(value.getType());
  return type && type.isFloat();
}

static void mixPrecision(Block &block, Type low) {
  Builder b(block.getParentOp()->getLoc(), block.getParentOp());
  Type full = b.getF32Type();
  DenseMap<Value, Type> originals;
  auto convert = [&](OpOperand &use, Type element) {
    // A weight that is stored in 16 bits need not be widened and rounded again.
    auto widening = use.get().getDefiningOp<CastOp>();
    bool isStored = widening && isa<BlockArgument>(widening.getInput()) &&
                    element == low &&
                    typeOf(widening.getInput()).getElement() == low;
    use.set(isStored ? Value(widening.getInput())
                     : Tensor(b, use.get()).cast(element).get());
  };
  auto retype = [&](Value result, Type element) {
    originals[result] = typeOf(result).getElement();
    result.setType(typeOf(result).with(element));
  };

  for (Operation &op : block) {
    b.setLoc(op.getLoc());
    b.setInsertionPoint(&op);
    SmallVector<OpOperand *> floats;
    for (OpOperand &use : op.getOpOperands())
      if (isFloat(use.get()))
        floats.push_back(&use);
    if (floats.empty() || isa<CastOp>(op))
      continue;

    if (op.hasTrait<LowPrecision>()) {
      // A bias joins the f32 sum unrounded.
      for (OpOperand *use : floats)
        if (use->getOperandNumber() < 2 || typeOf(use->get()).getRank() > 1)
          convert(*use, low);
      retype(op.getResult(0), low);
    } else if (isa<DimensionRuleOp, CompositeOp>(op) && !isa<SkeletonOp>(op)) {
      bool staysLow = !op.hasTrait<FullPrecision>() &&
                      llvm::all_of(floats, [&](OpOperand *use) {
                        return typeOf(use->get()).getElement() == low;
                      });
      for (OpOperand *use : floats)
        convert(*use, staysLow ? low : full);
      for (Value result : llvm::make_filter_range(op.getResults(), isFloat))
        retype(result, staysLow ? low : full);
    } else {
      for (OpOperand *use : floats)
        if (Type original = originals.lookup(use->get()))
          convert(*use, original);
    }
  }
}

namespace {
struct MixedPrecisionPass : impl::MixedPrecisionBase<MixedPrecisionPass> {
  using Base::Base;
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function.isExternal())
      return;
    if (llvm::any_of(Signature(function).getResults(),
                     [](const Port &port) { return port.role == kGradient; })) {
      emitError(function.getLoc(),
                "train-mixed-precision must run before train-autodiff");
      return signalPassFailure();
    }
    OpBuilder b(function);
    Type low = getMatrixElement(b, precision);
    if (!isHalf(low)) {
      emitError(function.getLoc()) << "unknown precision '" << precision << "'";
      return signalPassFailure();
    }
    mixPrecision(function.front(), low);
  }
};
} // namespace

} // namespace cogway
