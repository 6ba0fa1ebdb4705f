// Eager mode: barriers keep ops out of one another's kernels, and carry the
// names under which the runtime sees their results.

#include "lib/Transforms/Eager.h"

#include "cogway/Analysis/Locations.h"
using namespace mlir;
using namespace cogway::train;

namespace cogway {
#define GEN_PASS_DEF_SEPARATEOPS
#define GEN_PASS_DEF_SEPARATERESULTS
#define GEN_PASS_DEF_ATTACHPROBES
#include "Transforms/Passes.h.inc"

Tensor addProbe(Tensor x, const Probe &probe) {
  Builder &b = x.getBuilder();
  Tensor probed = build<BarrierOp>(b, x.getType(), x, /*site=*/0);
  probed.get().getDefiningOp()->setAttr(kProbe, probe.write(b));
  return probed;
}

std::optional<Probe> findResultProbe(Operation *op) {
  for (Operation *user : op->getUsers())
    if (Attribute probe = user->getAttr(kProbe))
      return Probe::read(probe);
  return std::nullopt;
}

void separateFromForward(Operation *op,
                         llvm::iterator_range<Block::iterator> gradient) {
  DenseMap<Value, Value> barriers;
  for (Operation &reader : gradient) {
    for (OpOperand &use : reader.getOpOperands()) {
      Value value = use.get();
      bool isShared = value.getDefiningOp() == op ||
                      (value.getDefiningOp<BarrierOp>() &&
                       llvm::is_contained(op->getOperands(), value));
      if (!isShared)
        continue;
      Builder b(reader.getLoc(), &reader);
      Value &barrier = barriers[value];
      if (!barrier)
        barrier = BarrierOp::create(b, value.getType(), value, /*site=*/1);
      use.set(barrier);
    }
  }
}

/// Whether `op` is meant to give infinities: a mask, or a maximum that may be
/// of nothing. The lowest finite number counts, since two such masks add up to
/// one.
static bool makesInfinity(Operation *op) {
  if (auto constant = dyn_cast<ConstantOp>(op))
    return std::isinf(constant.getNumber()) ||
           constant.getNumber() <
               (constant.getType().getElement().isF16() ? -65000 : -3e38);
  auto reduce = dyn_cast<ReduceOp>(op);
  return reduce && !reduce.isSum() &&
         llvm::any_of(Axes(reduce.getDims()), [&](int64_t dim) {
           return !reduce.getInput().getType().getShape()[dim].getStatic();
         });
}

/// Whether an infinite operand may rightly give an infinite result.
static bool keepsInfinity(Operation *op) {
  return op->hasTrait<View>() ||
         isa<AddOp, SubOp, MulOp, DivOp, NegOp, MaxOp, MinOp, SelectOp, CastOp,
             StopGradientOp, ConcatOp, SplitOp, GatherOp, ReduceOp, DropoutOp,
             LayerBoundaryOp>(op);
}

static DenseSet<Operation *> findInfiniteOps(Block &block) {
  DenseSet<Operation *> found;
  auto isFound = [&](Value value) {
    return found.contains(value.getDefiningOp());
  };
  for (Operation &op : block)
    if (makesInfinity(&op) ||
        (keepsInfinity(&op) && llvm::any_of(op.getOperands(), isFound)))
      found.insert(&op);
  return found;
}

static void separate(Builder &b, Value result, const Probe &probe) {
  SmallVector<OpOperand *> uses(llvm::make_pointer_range(result.getUses()));
  Tensor probed = addProbe({b, result}, probe);
  // Ops that read one value would otherwise share a kernel.
  for (auto [site, use] : llvm::enumerate(uses))
    use->set((uses.size() == 1
                  ? probed
                  : build<BarrierOp>(b, probed.getType(), probed, site))
                 .get());
}

static void separateOps(Block &block) {
  DenseSet<Operation *> infinite = findInfiniteOps(block);
  // Up front, since what is a view depends on an op's neighbours.
  SmallVector<Operation *> ops;
  for (Operation &op : block.without_terminator())
    if (!isView(&op))
      ops.push_back(&op);

  llvm::StringMap<int64_t> counts;
  for (Operation *op : ops) {
    Builder b(op->getLoc(), op->getNextNode());
    for (Value result : op->getResults()) {
      if (result.use_empty())
        continue;
      std::string name = describe(op->getLoc(), /*withFolder=*/false) + "/" +
                         op->getName().stripDialect().str();
      if (int64_t count = ++counts[name]; count > 1)
        name += "." + std::to_string(count);
      separate(b, result,
               {.name = name,
                .source = op->getName().getStringRef().str() + " at " +
                          describe(op->getLoc(), /*withFolder=*/true),
                .mayBeInfinite = infinite.contains(op)});
    }
  }
}

static void separateGradients(Signature &signature, StringRef prefix,
                              StringRef source) {
  for (const Port &port : signature.takeResults(kGradient))
    signature.addResult(
        kGradient, port.name,
        addProbe(port.tensor, {.name = (prefix + "/" + port.name).str(),
                               .source = (source + " of " + port.name).str(),
                               .isGradient = true}));
}

static void separateUpdates(Signature &signature, StringRef prefix,
                            StringRef source) {
  // @update only zeroes the accumulators, and @accumulate updates nothing else.
  bool accumulates =
      signature.getFunction().getName() == abi::entry::kAccumulate;
  for (const Port &port : signature.takeResults(kUpdates))
    signature.addResult(
        kUpdates, port.name,
        isConstant(port.tensor.get(), 0)
            ? port.tensor
            : addProbe(port.tensor,
                       {.name = (prefix + "/" + port.name).str(),
                        .source = (source + " of " + port.name).str(),
                        .isGradient = accumulates}));
}

/// A kernel that copies `argument`, since the runtime looks after kernels.
static Value copyInKernel(Builder &b, Value argument) {
  auto copy = FusionOp::create(b, argument.getType(), argument);
  OpBuilder::InsertionGuard guard(b);
  Block *body = b.createBlock(&copy.getRegion(), {}, argument.getType(),
                              argument.getLoc());
  YieldOp::create(b, body->getArgument(0));
  return copy.getResult(0);
}

static LogicalResult attachProbe(BarrierOp barrier, Attribute probe) {
  Builder b(barrier.getLoc(), barrier);
  Value value = barrier.getInput();
  while (auto earlier = value.getDefiningOp<BarrierOp>())
    value = earlier.getInput();
  if (isa<BlockArgument>(value) || isCollective(value.getDefiningOp())) {
    value = copyInKernel(b, value);
    barrier->setOperand(0, value);
  }
  auto kernel = value.getDefiningOp<FusionOp>();
  if (!kernel)
    return emitError(
        barrier.getLoc(),
        "a probe's value is not in a kernel; run train-fuse first");
  SmallVector<Attribute> probes;
  if (auto earlier = kernel->getAttrOfType<ArrayAttr>(kProbes))
    llvm::append_range(probes, earlier);
  probes.push_back(b.getArrayAttr(
      {b.getI64IntegerAttr(cast<OpResult>(value).getResultNumber()),
       TypeAttr::get(value.getType()), probe}));
  kernel->setAttr(kProbes, b.getArrayAttr(probes));
  return success();
}

namespace {
struct SeparateOpsPass : impl::SeparateOpsBase<SeparateOpsPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (function.isExternal())
      return;
    Signature signature(function);
    if (llvm::any_of(signature.getResults(),
                     [](const Port &port) { return port.role == kGradient; })) {
      emitError(function.getLoc(),
                "train-separate-ops must run before train-autodiff");
      return signalPassFailure();
    }
    if (signature.findResult(kOutput, abi::output::kLoss))
      separateOps(function.front());
  }
};

struct SeparateResultsPass : impl::SeparateResultsBase<SeparateResultsPass> {
  using Base::Base;
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!updatesWeights(function) &&
        function.getName() != abi::entry::kAccumulate)
      return;
    Signature signature(function);
    (updates ? separateUpdates : separateGradients)(signature, prefix, source);
  }
};

struct AttachProbesPass : impl::AttachProbesBase<AttachProbesPass> {
  void runOnOperation() override {
    for (BarrierOp barrier : getOperation().getOps<BarrierOp>())
      if (Attribute probe = barrier->removeAttr(kProbe);
          probe && failed(attachProbe(barrier, probe)))
        return signalPassFailure();
  }
};
} // namespace

} // namespace cogway
