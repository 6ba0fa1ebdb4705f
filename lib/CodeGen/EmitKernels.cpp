// Picks each kernel's skeleton, and replaces the kernel with its code.

#include "cogway/CodeGen/Passes.h"
#include "dialects/Exec/Ops.h"
#include "lib/CodeGen/Skeletons.h"
#include "lib/CodeGen/Target.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Threading.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace cogway::train;
using namespace cogway::codegen;

namespace cogway {
#define GEN_PASS_DEF_EMITKERNELS
#include "CodeGen/Passes.h.inc"

/// Refuses, in hand-written IR, what `train-fuse` never builds.
static LogicalResult checkKernel(exec::KernelOp kernel) {
  for (Operation &op : kernel.getBody()->without_terminator()) {
    if (!isa<TrainDialect>(op.getDialect()) || op.getNumRegions() ||
        (isa<CompositeOp>(op) && !isa<SkeletonOp>(op)))
      return op.emitOpError("is not a primitive, so it cannot be in a kernel");
    if (isa<ReshapeOp>(op) && !isa<BlockArgument>(op.getOperand(0)))
      return op.emitOpError("in a kernel must reshape one of its arguments");
  }
  return success();
}

static void emitSkeleton(Kernel &kernel) {
  auto skeletons = kernel.getBody().getOps<SkeletonOp>();
  if (skeletons.empty())
    return emitRows(kernel);
  llvm::TypeSwitch<Operation *>(*skeletons.begin())
      .Case([&](MatmulOp op) { emitContraction(kernel, op); })
      .Case([&](AttentionOp op) { emitAttention(kernel, op); })
      .Case([&](AttentionGradOp op) { emitAttentionGrad(kernel, op); })
      .Case([&](ScatterAddOp op) { emitScatter(kernel, op); })
      .DefaultUnreachable("a skeleton op needs a skeleton");
}

static LogicalResult emitKernels(ModuleOp module, StringRef targetName) {
  llvm::Expected<Machine> machine = Machine::lookUp(targetName);
  if (!machine)
    return emitError(module.getLoc(), llvm::toString(machine.takeError()));
  std::unique_ptr<Target> target = createCPUTarget(*machine);
  std::vector<Symbol> symbols;
  if (auto dimensions = exec::findOnly<exec::DimensionsOp>(module))
    symbols = dimensions.getSymbols();

  SmallVector<std::pair<exec::KernelOp, exec::CodeOp>> work;
  for (exec::KernelOp kernel : module.getOps<exec::KernelOp>()) {
    if (failed(checkKernel(kernel)))
      return failure();
    for (const Symbol &symbol : collectSymbols(kernel))
      if (!llvm::is_contained(symbols, symbol))
        return kernel.emitOpError()
               << "uses " << symbol.name << ", which exec.dimensions lacks";
    Builder b(kernel.getLoc(), kernel);
    work.emplace_back(kernel, exec::CodeOp::create(b, kernel.getSymName(), 0));
  }
  parallelForEach(module.getContext(), work, [&](auto pair) {
    auto [source, code] = pair;
    Builder b(source.getLoc(), source.getContext());
    b.createBlock(&code.getRegion());
    Kernel kernel(b, source.getSymName(), *source.getBody(), symbols, *target);
    emitSkeleton(kernel);
    code.setScratch(kernel.getScratchBytes());
  });
  for (auto [source, code] : work)
    source.erase();
  return success();
}

namespace {
struct EmitKernelsPass : impl::EmitKernelsBase<EmitKernelsPass> {
  using Base::Base;
  void runOnOperation() override {
    if (failed(emitKernels(getOperation(), target)))
      signalPassFailure();
  }
};
} // namespace

} // namespace cogway
