// Overlaps the slices that are never live together.

#include "cogway/Analysis/ArenaPlanner.h"
#include "cogway/Transforms/Passes.h"
#include "dialects/Exec/Ops.h"
#include "runtime/ABI/Kernel.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace cogway {
#define GEN_PASS_DEF_PLANMEMORY
#include "Transforms/Passes.h.inc"

static ArenaPlan planEntry(exec::EntryOp entry, int64_t transient) {
  entry.walk([](exec::SliceOp slice) {
    if (slice->use_empty())
      slice.erase();
  });
  llvm::MapVector<exec::SliceOp, exec::Lifetime> unplaced;
  for (exec::Lifetime lifetime : exec::computeLifetimes(entry))
    if (lifetime.slice.getOffset() >= transient)
      unplaced.insert({lifetime.slice, lifetime});

  // A request is for one slice, or for all of a bucket.
  std::vector<BufferRequest> requests;
  DenseMap<exec::SliceOp, std::pair<size_t, int64_t>> places;
  auto request = [&](ValueRange slices) {
    BufferRequest joint{0, INT64_MAX, 0};
    for (exec::SliceOp slice : llvm::map_range(slices, exec::getSlice)) {
      auto *found = unplaced.find(slice);
      if (found == unplaced.end() ||
          !places.try_emplace(slice, requests.size(), joint.bytes).second)
        continue;
      joint = {joint.bytes + abi::getPlannedBytes(slice.getBytes()),
               std::min(joint.first, found->second.first),
               std::max(joint.last, found->second.last)};
    }
    if (joint.first <= joint.last)
      requests.push_back(joint);
  };
  for (exec::StartOp start : entry.getOps<exec::StartOp>())
    if (start.isInPlace())
      request(start.getIns());
  for (exec::SliceOp slice : llvm::make_first_range(unplaced))
    request(slice.getResult());

  ArenaPlan plan = planArena(requests);
  for (auto [slice, place] : places)
    slice.setOffset(transient + plan.offsets[place.first] + place.second);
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
