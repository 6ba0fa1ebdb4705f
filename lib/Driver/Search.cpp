// Every plan that is returned or ruled out has been lowered and measured.
// Estimates only choose which to try.

#include "lib/Driver/Search.h"

#include "cogway/Analysis/Threshold.h"
#include "dialects/Exec/Ops.h"
#include "runtime/ABI/Names.h"
#include "runtime/Memory/Resident.h"
#include "runtime/Support/Error.h"
#include "runtime/Support/Text.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace cogway::driver {

/// More effort than any model has a use for.
static constexpr int64_t kUtmost = INT64_MAX;
/// Plans whose times differ by less than this share are equally good.
static constexpr double kNegligibleTime = 0.001;
/// How many sizes of micro-batch get a search for the effort that they need.
static constexpr size_t kMostSplitsTried = 2;

Search::Search(Workspace &workspace, const Source &source,
               const CompileOptions &options, const Settings &settings,
               Entries entries)
    : workspace(workspace), source(source), options(options),
      settings(settings), entries(entries), footprint(settings, source),
      budget(
          options.memoryBudget
              ? *options.memoryBudget
              : getDefaultBudget(settings.machine,
                                 options.localRanks.value_or(options.ranks))) {}

Fit Search::lower(const Bounds &bounds, int64_t effort, Purpose purpose) {
  // Merges what the last trial freed. Ops that are scattered through the heap
  // make every pass slower.
  runtime::releaseFreeMemory();
  Fit fit{.bounds = bounds,
          .module = ModuleOp(*source.module).clone(),
          .servers = {},
          .recompute = {},
          .footprint = footprint.estimate(bounds)};
  ModuleOp module = *fit.module;
  auto runPhase = [&](StringRef name,
                      function_ref<void(OpPassManager &)> build) {
    if (purpose == Purpose::Dump)
      workspace.runPhase(name, module, build);
    else
      workspace.runPasses(module, build);
  };
  runPhase("step", [&](OpPassManager &pm) {
    StepOptions step = getStepOptions(settings, bounds);
    step.update.clipped = source.clipped;
    step.stepOnly = purpose == Purpose::Trial && isStepLargest &&
                    llvm::is_contained(entries, StringRef(abi::entry::kStep));
    if (!llvm::is_contained(entries, StringRef(abi::entry::kDecode)))
      step.cacheTokens = 0;
    // They take the place of a step's gradients, unless those are state. They
    // are never worth straining a budget.
    bool keepsGradients =
        step.accumulate &&
        llvm::is_contained(entries, StringRef(abi::entry::kUpdate));
    if (cachesWeights && !options.memoryBudget && !keepsGradients &&
        !settings.isEager)
      step.cachedWeightBytes = budget / 8;
    buildStepPipeline(pm, step);
  });
  for (auto entry : llvm::make_early_inc_range(module.getOps<func::FuncOp>()))
    if (!llvm::is_contained(entries, entry.getName()))
      entry.erase();
  for (auto server : llvm::make_early_inc_range(module.getOps<ModuleOp>())) {
    server->remove();
    fit.servers.emplace_back(server);
  }
  runPhase("plan", [&](OpPassManager &pm) {
    buildPlanPipeline(
        pm, settings.machine,
        {settings.recompute, effort, &fit.recompute, purpose != Purpose::Trial,
         settings.isEager,
         module.lookupSymbol(abi::entry::kStep) ? abi::entry::kStep : ""});
  });

  auto arena = exec::findOnly<exec::ArenaOp>(module);
  fit.arenaBytes = arena.getBytes();
  fit.lowerBound = arena.getLowerBound();
  fit.transientBytes = arena.getBytes() - arena.getTransient();
  if (purpose == Purpose::Trial)
    fit.module = nullptr;
  fit.effort = std::min(
      effort, std::max<int64_t>(std::ssize(fit.recompute.efforts) - 1, 0));
  return fit;
}

Bounds Search::getBounds(int64_t size) const {
  CompileOptions smaller = options;
  if (Bounds whole(options, source.limits); whole.isCutByTokens)
    smaller.maxTokens = std::min(whole.tokens, size * whole.length);
  else
    smaller.microBatchSize = size;
  return {smaller, source.limits};
}

std::string Search::describeInputs() const {
  Bounds bounds(options, source.limits);
  return fmt::format("{} {} {} {} {} {} {} {} {} {} {}", settings.recompute,
                     budget, options.memoryBudget.has_value(), bounds.batchSize,
                     bounds.batchTokens, options.cacheTokens.value_or(0),
                     options.leastCacheTokens, options.beams,
                     options.microBatchSize.has_value(), bounds.predictions,
                     footprint.estimate(bounds).getBytes());
}

Fit Search::findExamples(Fit good, const Fit &bad,
                         function_ref<Fit(int64_t)> lowerWith) const {
  findThreshold({good.bounds.getSize(), good.getPeakBytes()},
                {bad.bounds.getSize(), bad.getPeakBytes()}, budget,
                {.measure = [&](int64_t examples) {
                  Fit fit = lowerWith(examples);
                  int64_t bytes = fit.getPeakBytes();
                  if (fits(fit))
                    good = std::move(fit);
                  return bytes;
                }});
  return good;
}

Fit Search::findEffort(Fit good, int64_t bytesAtFirst) {
  std::vector<RecomputeReport::Effort> efforts = good.recompute.efforts;
  if (good.effort == 0)
    return good;
  findThreshold({good.effort, good.getPeakBytes()}, {0, bytesAtFirst}, budget,
                {.measure =
                     [&](int64_t effort) {
                       Fit fit = lower(good.bounds, effort);
                       int64_t bytes = fit.getPeakBytes();
                       if (fits(fit))
                         good = std::move(fit);
                       return bytes;
                     },
                 .getPosition =
                     [&](int64_t effort) { return efforts[effort].savedBytes; },
                 .isCloseEnough =
                     [&](int64_t enough, int64_t tooLittle) {
                       return efforts[enough].extraTime -
                                  efforts[tooLittle + 1].extraTime <
                              kNegligibleTime;
                     }});
  return good;
}

static int64_t countMicroBatches(const Bounds &bounds) {
  return llvm::divideCeilSigned(bounds.batchTokens, bounds.tokens);
}

/// The time of all micro-batches after the first, as a share of the step's.
static double estimateSplitTime(const Fit &whole, const Bounds &bounds) {
  return whole.recompute.splitTime *
         static_cast<double>(countMicroBatches(bounds) - 1) /
         static_cast<double>(countMicroBatches(whole.bounds));
}

std::vector<Search::Split> Search::rankSplits(const Fit &whole,
                                              const Fit &plain) const {
  const std::vector<RecomputeReport::Effort> &efforts = whole.recompute.efforts;
  int64_t most = whole.bounds.getSize(), batch = whole.bounds.getBatchSize();
  int64_t bytesEach = whole.transientBytes / most;

  // For each number of micro-batches, the smallest size that gives it.
  std::vector<Split> splits;
  for (int64_t examples = most; examples > plain.bounds.getSize();) {
    Bounds bounds = getBounds(examples);
    int64_t bytes = examples == most
                        ? whole.getPeakBytes()
                        : plain.getPeakBytes() +
                              bytesEach * (examples - plain.bounds.getSize());
    bytes = std::max(bytes, budget + 1);
    auto enough =
        std::ranges::partition_point(efforts, [&](const auto &effort) {
          return effort.savedBytes / most * examples < bytes - budget;
        });
    if (enough != efforts.end())
      splits.push_back({bounds, bytes,
                        enough->extraTime + estimateSplitTime(whole, bounds)});
    examples = llvm::divideCeilSigned(
        batch, llvm::divideCeilSigned(batch, examples - 1));
  }
  std::ranges::sort(splits, {}, &Split::extraTime);
  return splits;
}

void Search::refuse(int64_t smallest, const Bounds &bounds) const {
  constexpr int64_t kMiB = 1 << 20;
  std::string remedies;
  if (options.microBatchSize && bounds.examples > 1)
    remedies +=
        fmt::format("\nnote: that is for micro-batches of {}. A smaller "
                    "--micro-batch-size needs less",
                    runtime::formatCount(bounds.examples, "example"));
  if (settings.recompute != "auto" && !settings.isEager)
    remedies += fmt::format("\nnote: that is with --recompute {}. With auto it "
                            "may need less",
                            settings.recompute);
  if (!options.memoryBudget && !settings.machine.gpu && options.ranks > 1 &&
      !options.localRanks)
    remedies +=
        fmt::format("\nnote: that default is for {} ranks on this one machine",
                    options.ranks);
  runtime::fail("{} cannot be met. The smallest that can is --memory-budget "
                "{}MiB{}",
                options.memoryBudget
                    ? "the memory budget"
                    : fmt::format("the default memory budget, the {} that this "
                                  "{} has{},",
                                  runtime::formatBytes(budget),
                                  settings.machine.gpu ? "target" : "machine",
                                  settings.machine.gpu || options.ranks == 1
                                      ? ""
                                      : " for each rank"),
                llvm::divideCeilSigned(smallest, kMiB), remedies);
}

/// Whether a budget can be met is settled by at most four plans, which do not
/// depend on it. The smallest of them is thus the smallest budget that works.
Fit Search::choose(const Fit &whole) {
  int64_t smallest = whole.getPeakBytes();
  // `plain` is too large.
  auto recomputeMore = [&](const Fit &plain) -> std::optional<Fit> {
    if (plain.recompute.efforts.size() < 2)
      return std::nullopt;
    Fit utmost = lower(plain.bounds, kUtmost);
    smallest = std::min(smallest, utmost.getPeakBytes());
    if (!fits(utmost))
      return std::nullopt;
    return findEffort(std::move(utmost), plain.getPeakBytes());
  };
  if (options.microBatchSize || whole.bounds.getSize() == 1 ||
      !source.limits.whyWholeBatch.empty()) {
    if (std::optional<Fit> fit = recomputeMore(whole))
      return std::move(*fit);
    refuse(smallest, whole.bounds);
  }

  Fit single = lower(getBounds(1), 0);
  smallest = std::min(smallest, single.getPeakBytes());
  std::vector<Split> splits;
  std::optional<Fit> best;
  if (fits(single)) {
    best = findExamples(std::move(single), whole, [&](int64_t examples) {
      return lower(getBounds(examples), 0);
    });
    splits = rankSplits(whole, *best);
  } else {
    best = recomputeMore(single);
    // A whole batch needs no accumulators.
    if (!best)
      best = recomputeMore(whole);
    else
      splits = rankSplits(whole, single);
    if (!best)
      refuse(smallest, whole.bounds);
  }

  auto getTime = [&](const Fit &fit) {
    return fit.recompute.extraTime + estimateSplitTime(whole, fit.bounds);
  };
  for (const Split &split : ArrayRef(splits).take_front(kMostSplitsTried)) {
    if (split.extraTime + kNegligibleTime >= getTime(*best))
      break;
    Fit fit = lower(split.bounds, kUtmost);
    if (!fits(fit))
      continue;
    fit = findEffort(std::move(fit), split.plainBytes);
    if (getTime(fit) < getTime(*best))
      best = std::move(fit);
  }
  return std::move(*best);
}

Fit Search::run() {
  Purpose purpose = options.dumpIR.empty() ? Purpose::Program : Purpose::Dump;
  Fit fit = lower(Bounds(options, source.limits), 0, purpose);
  if (!fits(fit)) {
    // Without a step, the copies alone may be what does not fit.
    if (std::exchange(cachesWeights, false) &&
        !llvm::is_contained(entries, StringRef(abi::entry::kStep)))
      return run();
    Fit trial = choose(fit);
    fit = lower(trial.bounds, trial.effort, purpose);
  }
  if (!fits(fit)) {
    // With much recompute, a step can need less than the key-value cache.
    if (!std::exchange(isStepLargest, false))
      refuse(fit.getPeakBytes(), fit.bounds);
    return run();
  }
  workspace.verify(*fit.module);
  return fit;
}

int64_t Search::findLargestBatch() {
  CompileOptions batch = options;
  batch.maxTokens.reset();
  batch.batchTokens.reset();
  batch.microBatchSize.reset();
  auto lowerWith = [&](int64_t examples) {
    batch.batchSize = examples * options.ranks;
    return lower({batch, source.limits}, kUtmost);
  };
  Fit good = lowerWith(1);
  if (!fits(good))
    return 0;
  // Gradients hide a small batch's activations, but what recompute saves shows
  // their size. So does the growth from one plan to the next.
  int64_t most = INT32_MAX / good.bounds.length / options.ranks;
  int64_t next = 64;
  while (good.bounds.getSize() < most) {
    std::optional<Fit> fit;
    try {
      fit = lowerWith(std::min(next, most));
    } catch (const runtime::Error &) {
      // A tensor that is never stored takes no memory, but its size has a
      // limit.
      most = good.bounds.getSize() +
             (std::min(next, most) - good.bounds.getSize()) / 16;
      continue;
    }
    if (!fits(*fit))
      return findExamples(std::move(good), *fit, lowerWith).bounds.examples;
    good = std::move(*fit);
    int64_t examples = good.bounds.getSize();
    int64_t each = good.transientBytes / examples + 1;
    next = examples * 5 / 4 + 1 + (budget - good.getPeakBytes()) / each;
  }
  return most;
}

} // namespace cogway::driver
