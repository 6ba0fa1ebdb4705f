// Fits a model into a memory budget, by choosing the size of a micro-batch and
// what to recompute.

#ifndef COGWAY_LIB_DRIVER_SEARCH_H
#define COGWAY_LIB_DRIVER_SEARCH_H

#include "cogway/Transforms/RecomputeReport.h"
#include "lib/Driver/Footprint.h"

namespace cogway::driver {

/// The entry points to compile. Those that the model lacks are ignored.
using Entries = llvm::ArrayRef<const char *>;

/// A model that is lowered to `exec`, with its memory planned.
struct Fit {
  /// `bounds.examples` is the size of a micro-batch.
  Bounds bounds;
  mlir::OwningOpRef<mlir::ModuleOp> module;
  /// Each server's part of the step, which is not planned yet.
  std::vector<mlir::OwningOpRef<mlir::ModuleOp>> servers;
  /// For one micro-batch. Empty without a backward pass.
  RecomputeReport recompute;
  /// The `effort` of `train-recompute`.
  int64_t effort = 0;
  Footprint footprint;
  /// The arena, and the size that no placement of its buffers could beat.
  int64_t arenaBytes = 0, lowerBound = 0;
  /// The part of the arena that is not state.
  int64_t transientBytes = 0;

  int64_t getPeakBytes() const { return arenaBytes + footprint.getBytes(); }
};

/// Leaves `source` as it is. Its arguments must outlive it.
class Search {
public:
  Search(Workspace &workspace, const Source &source,
         const CompileOptions &options, const Settings &settings,
         Entries entries);

  /// `--memory-budget`, or its default.
  int64_t getBudget() const { return budget; }
  /// The bounds with micro-batches of that `Bounds::getSize`.
  Bounds getBounds(int64_t size) const;
  /// All that decides the result, beside the model, the step and the machine.
  std::string describeInputs() const;

  /// The fastest plan within the budget. If there is none, the error names the
  /// smallest budget that has one.
  Fit run();

  /// The most examples that fit in one pass as a whole batch, with as much
  /// recompute as `--recompute` allows. 0 if not even one does. It ignores the
  /// given batch size, micro-batch size and `--max-tokens`.
  int64_t findLargestBatch();

private:
  /// A size of micro-batch that takes recompute to fit, with estimates of its
  /// peak without that and of its extra time with it.
  struct Split {
    Bounds bounds;
    int64_t plainBytes;
    double extraTime;
  };

  /// A trial keeps no module, and leaves out the entry points that need less
  /// memory than training does. The others give a whole program.
  enum class Purpose : uint8_t { Trial, Program, Dump };

  Fit lower(const Bounds &bounds, int64_t effort,
            Purpose purpose = Purpose::Trial);
  bool fits(const Fit &fit) const { return fit.getPeakBytes() <= budget; }

  /// `whole` has the largest micro-batch and no effort, and does not fit.
  Fit choose(const Fit &whole);
  /// The most examples that fit, from those of `good` to those of `bad`.
  Fit findExamples(Fit good, const Fit &bad,
                   llvm::function_ref<Fit(int64_t)> lowerWith) const;
  /// The least effort that fits, up to that of `good`. No effort is too little,
  /// and takes about `bytesAtFirst`.
  Fit findEffort(Fit good, int64_t bytesAtFirst);
  /// The sizes above `plain`'s and up to `whole`'s, the fastest first.
  std::vector<Split> rankSplits(const Fit &whole, const Fit &plain) const;
  [[noreturn]] void refuse(int64_t smallest, const Bounds &bounds) const;

  Workspace &workspace;
  const Source &source;
  const CompileOptions &options;
  const Settings &settings;
  Entries entries;
  FootprintModel footprint;
  int64_t budget;
  /// Whether trials may still assume that training takes the most memory.
  bool isStepLargest = true;
  /// Whether generation may still have 16-bit copies of the weights.
  bool cachesWeights = true;
};

} // namespace cogway::driver

#endif // COGWAY_LIB_DRIVER_SEARCH_H
