// Makes one matrix product of an attention's three projections.

#include "lib/Transforms/Support.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway {
#define GEN_PASS_DEF_MERGEPROJECTIONS
#include "Transforms/Passes.h.inc"

/// Mixed precision casts a value anew for each reader.
static bool isSameValue(Value lhs, Value rhs) {
  auto left = lhs.getDefiningOp<CastOp>(), right = rhs.getDefiningOp<CastOp>();
  return lhs == rhs || (left && right && left.getType() == right.getType() &&
                        left.getInput() == right.getInput());
}

/// The layers that give `op` its query, key and value, if they can be merged.
static SmallVector<LinearOp> findProjections(AttentionOp op) {
  SmallVector<LinearOp> layers;
  for (Value operand : {op.getQuery(), op.getKey(), op.getValue()}) {
    auto layer = operand.getDefiningOp<LinearOp>();
    if (!layer || !operand.hasOneUse() ||
        !llvm::all_of(layer->getOperands().drop_front(), isViewOfArgument))
      return {};
    layers.push_back(layer);
    LinearOp first = layers.front();
    auto getElements = [](LinearOp linear) {
      SmallVector<Type> elements{linear.getType().getElement()};
      for (Value value : linear->getOperands())
        elements.push_back(typeOf(value).getElement());
      return elements;
    };
    if (!isSameValue(layer.getInput(), first.getInput()) ||
        layer.getTransposed() != first.getTransposed() ||
        getElements(layer) != getElements(first))
      return {};
  }
  return layers;
}

static void merge(AttentionOp op, MutableArrayRef<LinearOp> layers) {
  LinearOp first = layers.front();
  train::Builder b(first.getLoc(), op);
  Tensors weights, biases;
  SmallVector<Type> pieces;
  for (LinearOp layer : layers) {
    weights.emplace_back(b, layer.getWeight());
    biases.emplace_back(b, layer.getBias());
    pieces.push_back(layer.getType());
  }
  int64_t outputs = first.getTransposed() ? 0 : 1;
  Tensor weight = concat(weights, outputs);
  Tensor bias = first.getBias() ? concat(biases, 0) : Tensor();
  Shape shape{first.getType().getShape().front(), weight.getShape()[outputs]};
  Tensor all = build<LinearOp>(b, first.getType().with(shape), first.getInput(),
                               weight, bias, first.getTransposed());
  auto split = SplitOp::create(b, pieces, all.get(), 1);
  for (auto [layer, piece] : llvm::zip_equal(layers, split.getPieces()))
    layer.replaceAllUsesWith(piece);
}

namespace {
struct MergeProjectionsPass : impl::MergeProjectionsBase<MergeProjectionsPass> {
  void runOnOperation() override {
    for (Block &block : getOperation().getBody()) {
      for (AttentionOp op : block.getOps<AttentionOp>())
        if (SmallVector<LinearOp> layers = findProjections(op); !layers.empty())
          merge(op, layers);
      eraseDeadOps(block);
    }
  }
};
} // namespace

} // namespace cogway
