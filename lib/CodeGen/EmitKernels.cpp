// Picks each kernel's skeleton, and replaces the kernel with its code.

#include "cogway/CodeGen/Passes.h"
#include "dialects/Exec/Ops.h"
#include "lib/CodeGen/CUDA/Instructions.h"
#include "lib/CodeGen/Skeletons.h"
#include "lib/CodeGen/Work.h"
#include "runtime/ABI/Kernel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Threading.h"

#include <numeric>

using namespace mlir;
using namespace cogway::train;
using namespace cogway::codegen;

namespace cogway {
#define GEN_PASS_DEF_EMITKERNELS
#include "CodeGen/Passes.h.inc"

/// Whether `result` is yielded once and as it is, or as a piece of a concat.
static bool isStoredDirectly(SkeletonOp op, Value result) {
  if (!result.hasOneUse())
    return false;
  auto concat = dyn_cast<ConcatOp>(*result.user_begin());
  if (!concat)
    return isa<YieldOp>(*result.user_begin());
  return op.takesConcat() &&
         concat.getDim() + 1 == concat.getType().getRank() &&
         llvm::all_of(
             concat.getInputs(),
             [&](Value piece) { return piece.getDefiningOp() == op; }) &&
         concat->hasOneUse() && isa<YieldOp>(*concat->user_begin());
}

/// Refuses, in hand-written IR, what `train-fuse` never builds.
static LogicalResult checkKernel(exec::KernelOp kernel) {
  for (Operation &op : kernel.getBody()->without_terminator()) {
    if (!isa<TrainDialect>(op.getDialect()) || op.getNumRegions() ||
        isCollective(&op) || isa<AwaitOp>(op) ||
        (isa<CompositeOp>(op) && !isa<SkeletonOp>(op)))
      return op.emitOpError("is not a primitive, so it cannot be in a kernel");
    if (isa<ReshapeOp>(op) && !isa<BlockArgument>(op.getOperand(0)))
      return op.emitOpError("in a kernel must reshape one of its arguments");
    auto skeleton = dyn_cast<SkeletonOp>(op);
    if (skeleton && !skeleton.takesEpilogue() &&
        !llvm::all_of(op.getResults(), [&](Value result) {
          return isStoredDirectly(skeleton, result);
        }))
      return op.emitOpError(
          "in a kernel must have each result yielded, and no other use");
  }
  return success();
}

/// A chunk of a slice starts wherever its stride leaves it.
static void noteAlignments(exec::DispatchOp dispatch, Source &source) {
  for (auto [buffer, alignment] :
       llvm::zip_equal(dispatch.getOperands(), source.alignments))
    if (auto chunk = buffer.getDefiningOp<exec::ChunkOp>())
      alignment = std::gcd(alignment, chunk.getStride());
}

static LogicalResult emitCode(const Source &source, exec::CodeOp code) {
  Builder b(code.getLoc(), code.getContext());
  b.createBlock(&code.getRegion());
  FailureOr<int64_t> scratch =
      source.machine->gpu ? emitForCUDA(b, source) : emitForCPU(b, source);
  code.setScratch(scratch.value_or(0));
  return scratch;
}

static LogicalResult emitKernels(ModuleOp module, StringRef targetName) {
  llvm::Expected<Machine> machine = Machine::lookUp(targetName);
  if (!machine)
    return emitError(module.getLoc(), llvm::toString(machine.takeError()));
  std::vector<Symbol> symbols;
  if (auto dimensions = exec::findOnly<exec::DimensionsOp>(module))
    symbols = dimensions.getSymbols();

  SmallVector<std::pair<exec::KernelOp, exec::CodeOp>> work;
  llvm::StringMap<Source> sources;
  for (exec::KernelOp kernel : module.getOps<exec::KernelOp>()) {
    if (failed(checkKernel(kernel)))
      return failure();
    for (const Symbol &symbol : collectSymbols(kernel))
      if (!llvm::is_contained(symbols, symbol))
        return kernel.emitOpError()
               << "uses " << symbol.name << ", which exec.dimensions lacks";
    Builder b(kernel.getLoc(), kernel);
    work.emplace_back(kernel, createCode(b, kernel));
    Source &source = sources[kernel.getSymName()];
    source = {kernel.getSymName(), kernel.getBody(), symbols, {}, &*machine};
    source.alignments.assign(source.getBufferTypes().size(), abi::kAlignment);
  }
  module.walk([&](exec::DispatchOp dispatch) {
    if (auto found = sources.find(dispatch.getKernel()); found != sources.end())
      noteAlignments(dispatch, found->second);
  });
  if (failed(failableParallelForEach(module.getContext(), work, [&](auto pair) {
        return emitCode(sources.at(pair.first.getSymName()), pair.second);
      })))
    return failure();
  for (auto [source, code] : work)
    source.erase();
  return success();
}

namespace {
struct EmitKernelsPass : impl::EmitKernelsBase<EmitKernelsPass> {
  using Base::Base;
  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    // They take a while to load, which a CPU's compile need not pay.
    if (StringRef(target).starts_with("cuda"))
      cuda::registerDialects(registry);
  }
  void runOnOperation() override {
    if (failed(emitKernels(getOperation(), target)))
      signalPassFailure();
  }
};
} // namespace

} // namespace cogway
