// Overlaps the slices that are never live together.

#include "cogway/Analysis/ArenaPlanner.h"
#include "cogway/Transforms/Passes.h"
#include "dialects/Exec/Ops.h"
#include "runtime/ABI/Kernel.h"

using namespace mlir;

namespace cogway {
#define GEN_PASS_DEF_PLANMEMORY
#include "Transforms/Passes.h.inc"

static ArenaPlan planEntry(exec::EntryOp entry, int64_t transient) {
  entry.walk([](exec::SliceOp slice) {
    if (slice->use_empty())
      slice.erase();
  });
  SmallVector<exec::SliceOp> slices;
  std::vector<BufferRequest> requests;
  for (auto [slice, first, last] : exec::computeLifetimes(entry)) {
    if (slice.getOffset() < transient)
      continue;
    slices.push_back(slice);
    requests.push_back({abi::getPlannedBytes(slice.getBytes()), first, last});
  }
  ArenaPlan plan = planArena(requests);
  for (auto [slice, offset] : llvm::zip_equal(slices, plan.offsets))
    slice.setOffset(transient + offset);
  return plan;
}

static LogicalResult planMemory(ModuleOp module) {
  auto arena = exec::findOnly<exec::ArenaOp>(module);
  if (!arena)
    return emitError(module.getLoc(), "no arena; run exec-bufferize first");
  int64_t transient = arena.getTransient(), bytes = 0, lowerBound = 0;
  for (exec::EntryOp entry : module.getOps<exec::EntryOp>()) {
    int64_t kept = entry.getKeeps().value_or(0);
    ArenaPlan plan = planEntry(entry, transient + kept);
    bytes = std::max(bytes, kept + plan.bytes);
    lowerBound = std::max(lowerBound, kept + plan.lowerBound);
  }
  arena.setBytes(transient + bytes);
  arena.setLowerBound(transient + lowerBound);
  return success();
}

namespace {
struct PlanMemoryPass : impl::PlanMemoryBase<PlanMemoryPass> {
  void runOnOperation() override {
    if (failed(planMemory(getOperation())))
      signalPassFailure();
  }
};
} // namespace

} // namespace cogway
