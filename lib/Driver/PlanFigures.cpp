#include "lib/Driver/PlanFigures.h"

#include "dialects/Exec/Ops.h"
#include "lib/Driver/Exchange.h"
#include "lib/Driver/PlanTimeline.h"
#include "lib/Driver/Servers.h"
#include "runtime/ABI/Exchange.h"

using namespace mlir;

namespace cogway::driver {

static int64_t getStateBytes(ModuleOp module, StringRef role) {
  int64_t bytes = 0;
  for (auto state : module.getOps<exec::StateOp>())
    if (state.getRole() == role)
      bytes += state.getType().getBytes();
  return bytes;
}

static __int128 getFlops(ModuleOp module, StringRef name) {
  auto entry = module.lookupSymbol<exec::EntryOp>(name);
  return entry ? entry.getFlops() : 0;
}

/// A short last micro-batch does its share of a full one's work.
static __int128 scaleToBatch(__int128 flops, const Bounds &bounds) {
  return flops * bounds.batchTokens / bounds.tokens;
}

static int64_t saturate(__int128 flops) {
  return static_cast<int64_t>(std::min<__int128>(flops, INT64_MAX));
}

/// In a step at the end of any ramp, by rank 0.
static int64_t countBytesSent(ModuleOp module, const CompileOptions &options) {
  auto step = module.lookupSymbol<exec::EntryOp>(abi::entry::kStep);
  if (!step)
    return 0;
  auto evaluate = [sparsity =
                       getSparsities(options).back()](const train::Dim &dim) {
    return dim
        .substitute([&](const train::Symbol &symbol) {
          return abi::findSent(symbol.name, sparsity).value_or(symbol.bound);
        })
        .getBound();
  };
  int64_t bytes = 0;
  for (exec::StartOp start : step.getOps<exec::StartOp>())
    for (const exec::Transfer &transfer : start.getTransfers())
      bytes += transfer.element.getIntOrFloatBitWidth() / 8 *
               abi::countTraffic(start.getKind() != "all_gather",
                                 start.getKind() != "reduce_scatter",
                                 evaluate(transfer.whole),
                                 evaluate(transfer.part), 0, options.ranks);
  for (exec::SendOp send : step.getOps<exec::SendOp>())
    bytes += train::getStorageType(send.getType()).getBytes();
  return bytes;
}

Plan makePlan(Workspace &workspace, Search &search,
              const CompileOptions &options, const Settings &settings) {
  using namespace abi::entry;
  Fit fit = search.run();
  const Bounds &bounds = fit.bounds;
  ModuleOp module = *fit.module;
  std::vector<int64_t> serverBytes;
  serverBytes.reserve(fit.servers.size());
  for (const OwningOpRef<ModuleOp> &server : fit.servers)
    serverBytes.push_back(planServer(workspace, *server, options, settings));
  return {
      .model = options.model,
      .recomputePolicy = settings.recompute,
      .target = settings.machine.name,
      .precision = settings.precision,
      .optimizer = settings.update.optimizer,
      .ranks = bounds.ranks,
      .batchSize = bounds.globalBatchSize,
      .microBatchSize = bounds.examples,
      .maxLength = bounds.length,
      .maxTokens = bounds.tokens,
      .isGPU = settings.machine.gpu.has_value(),
      .budgetBytes = search.getBudget(),
      .isBudgetGiven = options.memoryBudget.has_value(),
      .peakBytes = fit.getPeakBytes(),
      .runtimeBytes = fit.footprint.runtimeBytes,
      .dataBytes = fit.footprint.dataBytes,
      .scratchBytes = fit.footprint.scratchBytes,
      .workers = fit.footprint.workers,
      .arenaBytes = fit.arenaBytes,
      .parameterBytes = getStateBytes(module, "parameter"),
      .optimizerBytes = getStateBytes(module, "optimizer_state"),
      .accumulatorBytes = getStateBytes(module, "accumulator"),
      .activationBytes =
          fit.arenaBytes - exec::findOnly<exec::ArenaOp>(module).getTransient(),
      .lowerBoundBytes = fit.lowerBound,
      .timeline = traceMemory(module),
      .stepFlops = saturate(
          getFlops(module, kUpdate) +
          scaleToBatch(
              getFlops(module, bounds.accumulates() ? kAccumulate : kStep),
              bounds)),
      .recomputeFlops = saturate(scaleToBatch(fit.recompute.flops, bounds)),
      .bytesSent = countBytesSent(module, options),
      .serverBytes = serverBytes,
      .recompute = fit.recompute,
      .largestBatch = search.findLargestBatch(),
      .kernels = static_cast<int64_t>(
          llvm::range_size(module.getOps<exec::KernelOp>())),
  };
}

} // namespace cogway::driver
