#include "lib/Transforms/ForwardPass.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway {

/// Calls `visit` on `root`'s producer, and for as long as that returns true, on
/// the producers of its operands.
static void walkProducers(Value root, function_ref<bool(Operation *)> visit) {
  SmallVector<Value> pending{root};
  while (!pending.empty())
    if (Operation *op = pending.pop_back_val().getDefiningOp(); op && visit(op))
      llvm::append_range(pending, getReads(op));
}

DenseSet<Operation *> findForwardOps(func::FuncOp function) {
  if (!function.getBody().hasOneBlock())
    return {};
  Signature signature(function);
  if (!signature.findResult(kOutput, abi::output::kLoss) ||
      llvm::none_of(signature.getResults(),
                    [](const Port &port) { return port.role != kOutput; }))
    return {};
  DenseSet<Operation *> ops;
  for (const Port &port : signature.getResults())
    if (port.role == kOutput && port.name != abi::output::kGradNorm)
      walkProducers(port.tensor.get(),
                    [&](Operation *op) { return ops.insert(op).second; });
  return ops;
}

SkeletonOp findSkeleton(Operation *op) {
  if (auto fusion = dyn_cast<FusionOp>(op))
    for (SkeletonOp inner : fusion.getBody()->getOps<SkeletonOp>())
      return inner;
  return dyn_cast<SkeletonOp>(op);
}

static bool isCostly(Operation *op) {
  return isa<SkeletonOp>(op) || op->getNumRegions() > 0;
}

/// A library's kernel cannot read through a view, so its operands are stored.
static bool hasMemory(Operation *op) {
  return !isView(op) || llvm::any_of(op->getUsers(), llvm::IsaPred<FusionOp>);
}

/// Whether a kernel that reads `value` walks its source in the same order.
static bool isInStep(Value value) {
  Operation *op = value.getDefiningOp();
  return !op || hasMemory(op) || isViewOfArgument(value) ||
         (isa<CastOp, BroadcastOp>(op) && isInStep(op->getOperand(0)));
}

static bool canFuseOperands(Operation *op) {
  if (isa<CastOp>(op) && isView(op))
    return llvm::all_of(op->getUsers(), canFuseOperands);
  return isa<PointwiseOp, ReduceOp, PartialSumOp>(op);
}

static double estimateCost(Operation *op, double elementCost) {
  // Attention also has a softmax to compute, and smaller tiles.
  if (SkeletonOp skeleton = findSkeleton(op))
    return static_cast<double>(skeleton.getFlops().getBound()) *
           (skeleton.takesEpilogue() ? 1 : 2);
  Value walked =
      isa<ReduceOp, PartialSumOp>(op) ? op->getOperand(0) : op->getResult(0);
  return elementCost *
         static_cast<double>(product(typeOf(walked).getShape()).getBound());
}

ForwardPass::ForwardPass(Block &block, DenseSet<Operation *> forward,
                         double elementCost)
    : block(block), ops(std::move(forward)) {
  takeMarks();
  mergeCasts();
  for (Operation &op : block)
    if (contains(&op))
      addValues(&op, elementCost);
  addReaders();
}

void ForwardPass::takeMarks() {
  block.walk([&](MarkOp mark) {
    if (mark.getKind() != kLayerMark) {
      marked[mark.getInput()] = mark.getKind();
    } else if (contains(mark)) {
      walkProducers(mark.getInput(), [&](Operation *op) {
        return opLayers.try_emplace(op, layers).second;
      });
      ++layers;
    }
    mark.replaceAllUsesWith(mark.getInput());
    ops.erase(mark);
    mark.erase();
  });
}

/// Mixed precision casts a value once for each product that reads it.
void ForwardPass::mergeCasts() {
  DenseMap<std::pair<Value, Type>, CastOp> casts;
  for (CastOp op : llvm::make_early_inc_range(block.getOps<CastOp>())) {
    if (!contains(op))
      continue;
    auto [first, isNew] = casts.try_emplace({op.getInput(), op.getType()}, op);
    // Across layers, the merged cast would be live all the way.
    if (isNew || opLayers.lookup_or(op, layers) !=
                     opLayers.lookup_or(first->second, layers)) {
      first->second = op;
      continue;
    }
    op.replaceAllUsesWith(first->second.getResult());
    ops.erase(op);
    op.erase();
  }
}

std::optional<size_t> ForwardPass::find(Value value) const {
  auto found = indices.find(value);
  return found == indices.end() ? std::nullopt : std::optional(found->second);
}

SmallVector<size_t> ForwardPass::findSources(Value value) const {
  if (std::optional<size_t> index = find(value))
    return {*index};
  SmallVector<size_t> sources;
  if (Operation *view = value.getDefiningOp(); contains(view))
    for (Value operand : view->getOperands())
      sources.append(findSources(operand));
  return sources;
}

void ForwardPass::addValues(Operation *op, double elementCost) {
  auto concat = dyn_cast<ConcatOp>(op);
  if (concat ? concat.isPadding()
             : (isView(op) || isa<CastOp>(op)) && op->getNumOperands() == 1)
    if (StringRef kind = marked.lookup(op->getOperand(0)); !kind.empty())
      marked[op->getResult(0)] = kind;
  if (!hasMemory(op))
    return;

  ForwardValue value;
  for (Value operand : getReads(op))
    for (size_t source : findSources(operand))
      if (!llvm::is_contained(value.operands, source))
        value.operands.push_back(source);
  value.cost = estimateCost(op, elementCost);
  value.leader = values.size();
  value.layer = opLayers.lookup_or(op, layers);
  // A loop over chunks holds a part of the backward pass too.
  value.canRebuild = !isa<ChunkedOp>(op);
  value.isCostly = isCostly(op);
  value.isPointwise =
      isa<PointwiseOp>(op) && llvm::all_of(op->getOperands(), isInStep);
  for (Value result : op->getResults()) {
    value.bytes = typeOf(result).getBytes();
    indices[result] = values.size();
    values.push_back(value);
    results.push_back(result);
    marks.push_back(marked.lookup(result));
  }
}

void ForwardPass::addReaders() {
  // Time counts the costly ops that have started.
  int64_t now = 0;
  std::vector<int64_t> lastUse(values.size());
  for (Operation &op : block) {
    int64_t before = std::exchange(now, now + isCostly(&op));
    for (Value operand : getReads(&op)) {
      for (size_t source : findSources(operand)) {
        ForwardValue &value = values[source];
        if (contains(&op)) {
          lastUse[source] = now;
          continue;
        }
        // The function's outputs are not the backward pass's to rebuild.
        value.canRebuild &= &op != block.getTerminator();
        if (!std::exchange(value.isNeeded, true)) {
          value.idles = before > lastUse[source];
          value.readersFuse = true;
        }
        value.readersFuse &= isInStep(operand) && canFuseOperands(&op);
      }
    }
  }
}

} // namespace cogway
