// Wraps each matrix product in a fusion of the form that a library runs.

#include "lib/Transforms/Epilogue.h"
#include "lib/Transforms/Support.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway {
#define GEN_PASS_DEF_ISOLATEPRODUCTS
#include "Transforms/Passes.h.inc"

/// Only the library's aligned kernels are sure to have a bias epilogue.
static bool canTakeBias(MatmulOp op) {
  return llvm::all_of(op.getRhs().getType().getShape(), [](const Dim &dim) {
    int64_t size = dim.getStatic().value_or(0);
    return size > 0 && size % 8 == 0;
  });
}

static void isolate(MatmulOp op) {
  Epilogue epilogue(op);
  if (epilogue.bias && !canTakeBias(op)) {
    epilogue.bias = nullptr;
    epilogue.result = op;
  }
  // The library never narrows f32 operands to a 16-bit result.
  Type wanted = typeOf(epilogue.result).getElement();
  Type operands = op.getLhs().getType().getElement();
  Type element = operands.isF32() ? operands : wanted;

  Builder outside(op.getLoc(), epilogue.result.getDefiningOp());
  Builder b(op.getLoc(), op.getContext());
  Region region;
  Block *body = b.createBlock(&region);
  SmallVector<Value> inputs;
  auto takeInput = [&](Value value) -> Tensor {
    inputs.push_back(value);
    return {b, body->addArgument(value.getType(), value.getLoc())};
  };
  auto takeDense = [&](Value value) {
    auto reshape = value.getDefiningOp<ReshapeOp>();
    return takeInput(reshape ? reshape.getInput() : value)
        .reshape(typeOf(value).getShape());
  };
  auto takeOperand = [&](Value value) {
    auto transpose = value.getDefiningOp<TransposeOp>();
    return transpose && transpose.swapsLastTwo()
               ? takeDense(transpose.getInput()).transpose()
               : takeDense(value);
  };

  Tensor lhs = takeOperand(op.getLhs());
  Tensor y = matmul(lhs, takeOperand(op.getRhs()));
  if (epilogue.bias)
    y = y + takeInput(Tensor(outside, epilogue.bias).cast(element).get());
  if (epilogue.addend)
    y = y + takeInput(epilogue.addend);
  y = y.cast(element);
  YieldOp::create(b, y.get());

  auto fusion = FusionOp::create(outside, Type(y.getType()), inputs);
  fusion.getRegion().takeBody(region);
  epilogue.result.replaceAllUsesWith(
      Tensor(outside, fusion.getResult(0)).cast(wanted).get());
  // A product that this one adds must be left with one use.
  for (Value dead = epilogue.result; dead != op.getResult();) {
    Operation *step = dead.getDefiningOp();
    dead = isa<CastOp>(step) ? step->getOperand(0) : op.getResult();
    step->erase();
  }
  op.erase();
}

namespace {
struct IsolateProductsPass : impl::IsolateProductsBase<IsolateProductsPass> {
  void runOnOperation() override {
    forEachCommandBlock(getOperation(), [](Block &block) {
      for (MatmulOp op : llvm::to_vector(block.getOps<MatmulOp>()))
        isolate(op);
      eraseDeadOps(block);
    });
  }
};
} // namespace

} // namespace cogway
