// Reverse-mode differentiation.

#include "lib/Transforms/Eager.h"
#include "lib/Transforms/Gradients.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway {
#define GEN_PASS_DEF_AUTODIFF
#include "Transforms/Passes.h.inc"

namespace {
/// Appends the backward pass at the builder's insertion point.
class Differentiator {
public:
  explicit Differentiator(Builder &b) : b(b) {}

  void markActive(Value value) { active.insert(value); }
  Tensor getGradient(Value value) const { return gradients.lookup(value); }

  /// Sends `seeds`, the gradients of `results`, back through the ops from
  /// `first` up to the insertion point.
  LogicalResult run(Block::iterator first, ArrayRef<Tensor> results,
                    ArrayRef<Tensor> seeds) {
    SmallVector<Operation *> ops = llvm::to_vector(llvm::make_pointer_range(
        llvm::make_range(first, b.getInsertionPoint())));
    for (Operation *op : ops)
      if (readsActive(op))
        for (Value result : op->getResults())
          if (canHaveGradient(result))
            active.insert(result);
    for (auto [result, seed] : llvm::zip_equal(results, seeds))
      add(result.get(), seed);
    return success(llvm::all_of(llvm::reverse(ops), [&](Operation *op) {
      return succeeded(visit(op));
    }));
  }

private:
  static bool canHaveGradient(Value value) {
    auto type = dyn_cast<train::TensorType>(value.getType());
    return type ? type.isFloat() : !isa<SegmentsType>(value.getType());
  }

  bool readsActive(Operation *op) const {
    return op
        ->walk([&](Operation *inner) {
          return WalkResult(
              success(llvm::none_of(inner->getOperands(), [&](Value operand) {
                return active.contains(operand);
              })));
        })
        .wasInterrupted();
  }

  /// A gradient has its value's type, except that a weight's is never rounded.
  void add(Value value, Tensor gradient) {
    if (!gradient || !active.contains(value))
      return;
    gradient = isViewOfArgument(value)
                   ? gradient.f32()
                   : gradient.cast(typeOf(value).getElement());
    Tensor &total = gradients[value];
    total = total ? total + gradient : gradient;
  }

  LogicalResult visit(Operation *op) {
    Tensors dy;
    for (Value result : op->getResults())
      dy.push_back(getGradient(result));
    if (llvm::none_of(dy, [](Tensor seed) { return static_cast<bool>(seed); }))
      return success();

    b.setLoc(op->getLoc());
    if (auto barrier = dyn_cast<BarrierOp>(op)) {
      add(barrier.getInput(), probeTotal(barrier, dy.front()));
      return success();
    }
    std::optional<Probe> probe = findResultProbe(op);
    return probe ? applyRuleApart(op, dy, *probe) : applyRule(op, dy);
  }

  /// In eager mode, names the whole gradient of a value that has a name.
  static Tensor probeTotal(BarrierOp barrier, Tensor total) {
    Attribute attribute = barrier->getAttr(kProbe);
    if (!attribute)
      return total;
    Probe probe = Probe::read(attribute);
    return addProbe(total,
                    {.name = "gradient/" + probe.name,
                     .source = "the sum of the gradients for " + probe.source,
                     .isGradient = true});
  }

  /// In eager mode, what `op` sends to each operand is seen before it joins the
  /// operand's other gradients, so that a fault is traced to `op`.
  LogicalResult applyRuleApart(Operation *op, ArrayRef<Tensor> dy,
                               const Probe &probe) {
    llvm::SmallMapVector<Value, Tensor, 4> earlier;
    for (Value operand : op->getOperands())
      earlier.try_emplace(operand, std::exchange(gradients[operand], {}));
    Block::iterator previous = std::prev(b.getInsertionPoint());
    if (failed(applyRule(op, dy)))
      return failure();
    separateFromForward(op, {std::next(previous), b.getInsertionPoint()});
    for (auto [operand, sum] : earlier)
      if (Tensor part = std::exchange(gradients[operand], sum))
        add(operand,
            addProbe(part, {.name = "",
                            .source = "the gradient of " + probe.source,
                            .isGradient = true}));
    return success();
  }

  LogicalResult applyRule(Operation *op, ArrayRef<Tensor> dy) {
    if (auto rule = dyn_cast<DifferentiableOp>(op)) {
      for (auto [operand, gradient] :
           llvm::zip(op->getOperands(), rule.buildGradient(b, dy)))
        add(operand, gradient);
      return success();
    }
    auto composite = dyn_cast<CompositeOp>(op);
    if (!composite)
      return op->emitOpError("has no gradient rule");
    Block::iterator previous = std::prev(b.getInsertionPoint());
    Tensors results = decompose(b, composite);
    return run(std::next(previous), results, dy);
  }

  Builder &b;
  /// Values that depend on a parameter.
  DenseSet<Value> active;
  DenseMap<Value, Tensor> gradients;
};
} // namespace

/// What stands for a parameter: for a table, the rows that the batch reads.
static Value getVariable(const Port &parameter) {
  Value value = parameter.tensor.get();
  return parameter.attributes.contains(kByRows) && value.hasOneUse()
             ? value.user_begin()->getResult(0)
             : value;
}

static LogicalResult addGradients(Signature &signature) {
  func::FuncOp function = signature.getFunction();
  Tensor loss = signature.findResult(kOutput, abi::output::kLoss);
  if (!loss || loss.getRank() != 0 || !loss.getType().isFloat())
    return emitError(function.getLoc())
           << "@" << function.getName()
           << " needs a scalar output named 'loss'";

  Differentiator differentiator(signature.getBuilder());
  std::vector<Port> parameters = signature.getArguments(kParameter);
  std::erase_if(parameters, [](const Port &port) {
    return port.attributes.contains(kFrozen);
  });
  SmallVector<Value> variables = llvm::map_to_vector(parameters, getVariable);
  for (Value variable : variables)
    differentiator.markActive(variable);
  Tensor one = loss.like(1);
  one.get().getDefiningOp()->setAttr(kSeed,
                                     signature.getBuilder().getUnitAttr());
  if (failed(differentiator.run(function.front().begin(), loss, one)))
    return failure();

  // A parameter that the loss does not depend on is left as it is.
  bool any = false;
  for (auto [parameter, variable] : llvm::zip_equal(parameters, variables)) {
    if (Tensor gradient = differentiator.getGradient(variable)) {
      signature.addResult(kGradient, parameter.name, gradient);
      any = true;
    }
  }
  if (!any)
    return emitError(function.getLoc(),
                     "the loss depends on no parameter that is trained");
  return success();
}

namespace {
struct AutodiffPass : impl::AutodiffBase<AutodiffPass> {
  using Base::Base;
  void runOnOperation() override {
    func::FuncOp function =
        findFunction(getOperation(), entry, "run train-create-entries first");
    if (!function)
      return signalPassFailure();
    if (Signature signature(function); failed(addGradients(signature)))
      return signalPassFailure();
    eraseDeadOps(function.front());
  }
};
} // namespace

} // namespace cogway
