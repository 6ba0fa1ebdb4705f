#include "lib/Transforms/Support.h"

#include "llvm/ADT/StringSwitch.h"

#include <set>

using namespace mlir;
using namespace cogway::train;

namespace cogway {

void eraseDeadOps(Block &block, function_ref<void(Operation *)> notify) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (!isOpTriviallyDead(&op))
      continue;
    if (notify)
      notify(&op);
    op.erase();
  }
}

void sortInOrder(Block &block) {
  SmallVector<Operation *> ops(
      llvm::make_pointer_range(block.without_terminator()));
  DenseSet<Operation *> placed;
  DenseMap<Operation *, SmallVector<size_t>> waiters;
  std::set<size_t> pending;
  for (size_t next : llvm::seq(ops.size())) {
    pending.insert(next);
    while (!pending.empty()) {
      size_t index = pending.extract(pending.begin()).value();
      auto reads = getReads(ops[index]);
      const auto *missing = llvm::find_if(reads, [&](Value value) {
        return value.getDefiningOp() && !placed.contains(value.getDefiningOp());
      });
      if (missing != reads.end()) {
        waiters[missing->getDefiningOp()].push_back(index);
        continue;
      }
      ops[index]->moveBefore(block.getTerminator());
      placed.insert(ops[index]);
      for (size_t waiter : waiters.lookup(ops[index]))
        pending.insert(waiter);
    }
  }
}

llvm::SmallSetVector<Value, 4> getReads(Operation *op) {
  llvm::SmallSetVector<Value, 4> reads;
  op->walk<WalkOrder::PreOrder>([&](Operation *inner) {
    for (Value operand : inner->getOperands())
      if (operand.getParentBlock() == op->getBlock())
        reads.insert(operand);
    return isa<FusionOp>(inner) ? WalkResult::skip() : WalkResult::advance();
  });
  return reads;
}

std::optional<SmallVector<unsigned>> findRowOperands(Operation *op) {
  auto ruled = dyn_cast<DimensionRuleOp>(op);
  if (!ruled)
    return std::nullopt;
  DimensionRule rule = ruled.getDimensionRule();
  if (rule.results[0].empty())
    return std::nullopt;
  int64_t label = rule.results[0].front();
  if (label == DimensionRule::kOpaque || label == rule.mixed)
    return std::nullopt;
  SmallVector<unsigned> operands;
  for (unsigned index : llvm::seq(op->getNumOperands())) {
    if (!llvm::is_contained(rule.operands[index], label))
      continue;
    if (rule.operands[index].front() != label)
      return std::nullopt;
    operands.push_back(index);
  }
  return operands;
}

Type getMatrixElement(OpBuilder &b, StringRef precision) {
  return llvm::StringSwitch<Type>(precision)
      .Case("bf16", b.getBF16Type())
      .Case("fp16", b.getF16Type())
      .Default(b.getF32Type());
}

/// Attention copies its operands into tiles anyway, so it may as well pick
/// their rows.
static bool isReadByAttentionAlone(Operation *op) {
  return llvm::all_of(op->getUsers(), llvm::IsaPred<AttentionOp>);
}

bool isView(Operation *op) {
  auto cast = dyn_cast<CastOp>(op);
  return op->hasTrait<View>() ||
         (isa<GatherOp>(op) && isReadByAttentionAlone(op)) ||
         (cast && (cast.isWidening() || isViewOfArgument(cast)));
}

int64_t countFlops(Block &block) {
  int64_t flops = 0;
  for (Operation &op : block) {
    if (auto skeleton = dyn_cast<SkeletonOp>(op))
      flops += skeleton.getFlops().getBound();
    else if (auto fusion = dyn_cast<FusionOp>(op))
      flops += countFlops(*fusion.getBody());
    else if (auto loop = dyn_cast<ChunkedOp>(op))
      flops += countFlops(*loop.getBody()) /
               loop.getChunk().getValue().getBound() *
               loop.getRows().getValue().getBound();
  }
  return flops;
}

func::FuncOp findFunction(ModuleOp module, StringRef name, StringRef madeBy) {
  auto function = module.lookupSymbol<func::FuncOp>(name);
  if (function && function.getBody().hasOneBlock())
    return function;
  emitError(module.getLoc()) << "no function @" << name << "; " << madeBy;
  return {};
}

void forEachCommandBlock(func::FuncOp function,
                         function_ref<void(Block &)> visit) {
  for (Block &block : function.getBody()) {
    for (ChunkedOp loop : block.getOps<ChunkedOp>())
      visit(*loop.getBody());
    visit(block);
  }
}

SmallVector<std::pair<Value, Value>> getUpdates(Block &block) {
  SmallVector<std::pair<Value, Value>> updates;
  if (auto loop = dyn_cast<ChunkedOp>(block.getParentOp())) {
    for (auto [old, next] : llvm::zip_equal(
             block.getArguments().take_back(loop.getCarried()),
             block.getTerminator()->getOperands().take_back(loop.getCarried())))
      updates.emplace_back(old, next);
    return updates;
  }
  Signature signature(cast<func::FuncOp>(block.getParentOp()));
  llvm::StringMap<Value> states;
  for (const Port &port : signature.getArguments())
    if (port.role != kInput)
      states[port.name] = port.tensor.get();
  for (const Port &port : signature.getResults())
    if (port.role == kUpdates)
      updates.emplace_back(states.lookup(port.name), port.tensor.get());
  return updates;
}

bool updatesWeights(func::FuncOp function) {
  using namespace abi::entry;
  return llvm::is_contained({kStep, kDenseStep, kUpdate}, function.getName());
}

FailureOr<std::vector<Port>> takeGradients(Signature &signature) {
  std::vector<Port> gradients = signature.takeResults(kGradient);
  func::FuncOp function = signature.getFunction();
  if (gradients.empty() && updatesWeights(function))
    return emitError(function.getLoc())
           << "@" << function.getName() << " has no gradients; this pass runs "
           << "after train-autodiff and before train-optimize";
  return gradients;
}

} // namespace cogway
