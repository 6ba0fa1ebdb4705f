// The map and reduce skeleton. A workgroup takes some rows, and makes one pass
// along a row for each reduction that depends on an earlier one.

#include "lib/CodeGen/ElementEmitter.h"
#include "lib/CodeGen/Skeletons.h"
#include "lib/CodeGen/Target.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway::codegen {
namespace {

/// Enough elements that claiming a workgroup costs nothing.
constexpr int64_t kWorkgroupElements = 16384;

ReduceOp asRowReduction(Value value) {
  auto reduce = value.getDefiningOp<ReduceOp>();
  return reduce && reduce.isAlongRows() ? reduce : nullptr;
}

class RowSkeleton {
public:
  explicit RowSkeleton(Kernel &kernel) : kernel(kernel) {
    findFrame();
    planPasses();
    planSpills();
  }

  void emit() {
    if (frame.empty())
      return kernel.forWorkgroup(kernel.size(1),
                                 [&](Lanes) { storeRowResults({}); });
    Lanes rows = kernel.size(product(frame.drop_back()));
    int64_t columns = frame.back().getBound();
    // Parts are fixed by the op. Otherwise long rows are cut too, unless they
    // are reduced.
    int64_t height = std::max<int64_t>(1, kWorkgroupElements /
                                              std::max<int64_t>(columns, 1));
    bool cutsRows = isPlainMap() && columns > kWorkgroupElements;
    int64_t pieces = cutsRows ? ceilDiv(columns, kWorkgroupElements) : 1;
    Lanes rowsEach = parts ? ceilDiv(rows, parts) : kernel.size(height);
    Lanes count = parts ? kernel.size(parts) : ceilDiv(rows, height) * pieces;

    kernel.forWorkgroup(count, [&](Lanes id) {
      part = id;
      firstColumn = id % pieces * kWorkgroupElements;
      length = kernel.size(frame.back());
      if (cutsRows)
        length = max(min(length - firstColumn, kWorkgroupElements), 0);
      clearParts();
      Lanes first = id / pieces * rowsEach;
      kernel.loop(first, min(first + rowsEach, rows), 1, [&](Lanes row) {
        emitRow(delinearize(kernel, row, frame.drop_back()));
      });
    });
  }

private:
  struct Pass {
    SmallVector<ReduceOp> reductions;
    /// Values that it leaves in scratch memory for later passes.
    SmallVector<Value> spills;
  };

  void findFrame() {
    auto consider = [&](Value value) {
      if (typeOf(value).getRank() > std::ssize(frame))
        frame = typeOf(value).getShape();
    };
    for (Operation &op : kernel.getBody().without_terminator())
      if (asRowReduction(op.getResult(0)) || isa<PartialSumOp>(op))
        consider(op.getOperand(0));
    for (auto [index, result] : llvm::enumerate(kernel.getResults())) {
      if (result.getDefiningOp<PartialSumOp>()) {
        parts = typeOf(result).getShape().front().getBound();
        partResults.push_back(index);
      } else {
        consider(result);
      }
    }
    for (auto [index, result] : llvm::enumerate(kernel.getResults()))
      if (!llvm::is_contained(partResults, index))
        (isPerElement(result) ? elementResults : rowResults).push_back(index);
  }

  bool isPerElement(Value value) const {
    return !frame.empty() && typeOf(value).getRank() == std::ssize(frame);
  }

  bool isPlainMap() const {
    return passes.size() == 1 && passes[0].reductions.empty() && !parts &&
           rowResults.empty();
  }

  /// What the last pass computes. Storing nothing earlier lets a result share
  /// an operand's buffer.
  SmallVector<Value> getStoredValues() const {
    SmallVector<Value> values;
    for (size_t index : elementResults)
      values.push_back(kernel.getResults()[index]);
    for (size_t index : partResults)
      values.push_back(
          kernel.getResults()[index].getDefiningOp()->getOperand(0));
    return values;
  }

  void planPasses() {
    // The first pass in which each value can be computed.
    DenseMap<Value, size_t> earliest;
    auto ensure = [&](size_t pass) -> Pass & {
      passes.resize(std::max(passes.size(), pass + 1));
      return passes[pass];
    };
    for (Operation &op : kernel.getBody().without_terminator()) {
      size_t pass = 0;
      for (Value operand : op.getOperands())
        pass = std::max(pass, earliest.lookup(operand));
      if (ReduceOp reduction = asRowReduction(op.getResult(0)))
        ensure(pass++).reductions.push_back(reduction);
      earliest[op.getResult(0)] = pass;
    }
    for (Value value : getStoredValues())
      ensure(earliest.lookup(value));
  }

  /// Whether `value` takes more than one op to compute again.
  bool isWorthSpilling(Value value) const {
    auto isComputed = [&](Value operand) {
      Operation *op = operand.getDefiningOp();
      return op && !op->hasTrait<View>() && !isa<CastOp>(op) &&
             !spills.contains(operand);
    };
    return typeOf(value).isFloat() &&
           llvm::any_of(value.getDefiningOp()->getOperands(), isComputed);
  }

  void planSpills() {
    DenseMap<Value, size_t> computedIn;
    for (auto [index, pass] : llvm::enumerate(passes)) {
      SmallVector<Value> pending;
      if (index + 1 == passes.size())
        pending = getStoredValues();
      for (ReduceOp reduction : pass.reductions)
        pending.push_back(reduction.getInput());
      DenseSet<Value> seen;
      while (!pending.empty()) {
        Value value = pending.pop_back_val();
        if (!value.getDefiningOp<PointwiseOp>() || spills.contains(value) ||
            !seen.insert(value).second)
          continue;
        size_t first = computedIn.try_emplace(value, index).first->second;
        if (first < index && isWorthSpilling(value)) {
          passes[first].spills.push_back(value);
          spills[value] =
              kernel.allocate(roundUp(frame.back().getBound(), width));
        } else {
          llvm::append_range(pending, value.getDefiningOp()->getOperands());
        }
      }
    }
  }

  Memory locatePart(size_t result, Lanes column) const {
    return kernel.getOutput(result) +
           (part * kernel.size(frame.back()) + column);
  }

  void clearParts() const {
    for (size_t index : partResults)
      kernel.loopLanes(length, width, isWhole(), [&](Lanes column, Lanes mask) {
        locatePart(index, column).store(kernel.number(0).splat(width), mask);
      });
  }

  bool isWhole() const { return isMultiple(frame.back(), width); }

  ElementEmitter createEmitter(int64_t lanes, Lanes mask) const {
    ElementEmitter emitter(kernel, lanes, mask);
    for (auto [value, known] : perRow)
      emitter.bind(value, known);
    return emitter;
  }

  /// One vector of one pass. Returns the reductions' next accumulators.
  LanesList emitVector(size_t pass, Indices indices, Lanes column, Lanes mask,
                       ArrayRef<Lanes> accumulators) const {
    ElementEmitter emitter = createEmitter(width, mask);
    indices.push_back({firstColumn + column, Index::Kind::FromAligned});
    for (const Pass &earlier : ArrayRef(passes).take_front(pass))
      for (Value value : earlier.spills)
        emitter.bind(value, (spills.at(value) + column).load(width));

    LanesList next;
    for (auto [index, accumulator] : llvm::enumerate(accumulators)) {
      ReduceOp reduction = passes[pass].reductions[index];
      Lanes combined = reduction.combine(
          accumulator, emitter.emit(reduction.getInput(), indices));
      next.push_back(mask ? select(mask, combined, accumulator) : combined);
    }
    for (Value value : passes[pass].spills)
      (spills.at(value) + column).store(emitter.emitVector(value, indices));
    if (pass + 1 < passes.size())
      return next;

    // Every load comes before any store, for results that are in place.
    LanesList stored;
    for (Value value : getStoredValues())
      stored.push_back(emitter.emitVector(value, indices));
    for (auto [index, lanes] : llvm::zip(elementResults, stored))
      emitter.store(index, indices, lanes);
    for (auto [index, lanes] : llvm::zip(
             partResults, ArrayRef(stored).take_back(partResults.size()))) {
      Memory sums = locatePart(index, column);
      sums.store(sums.load(width, mask) + lanes, mask);
    }
    return next;
  }

  /// Computes the per-row values that the reductions so far allow, so that the
  /// next pass finds them outside its loop.
  void emitRowValues(const Indices &row) {
    ElementEmitter emitter = createEmitter(1, {});
    for (PointwiseOp op : kernel.getBody().getOps<PointwiseOp>()) {
      Value result = op->getResult(0);
      if (!isPerElement(result) && !perRow.contains(result) &&
          llvm::any_of(
              op->getOperands(),
              [&](Value operand) { return perRow.contains(operand); }) &&
          isAvailable(result)) {
        perRow[result] = emitter.emit(result, row);
      }
    }
  }

  bool isAvailable(Value value) const {
    Operation *op = value.getDefiningOp();
    return !op || perRow.contains(value) ||
           (!asRowReduction(value) &&
            llvm::all_of(op->getOperands(),
                         [&](Value operand) { return isAvailable(operand); }));
  }

  void storeRowResults(const Indices &row) const {
    ElementEmitter emitter = createEmitter(1, {});
    LanesList values;
    for (size_t index : rowResults)
      values.push_back(emitter.emit(kernel.getResults()[index], row));
    for (auto [index, value] : llvm::zip_equal(rowResults, values))
      emitter.store(index, row, value);
  }

  void emitRow(const Indices &row) {
    for (auto [index, pass] : llvm::enumerate(passes)) {
      LanesList initial;
      for (ReduceOp reduction : pass.reductions)
        initial.push_back(kernel.number(reduction.getIdentity()).splat(width));
      LanesList totals = kernel.loopLanes(
          length, width, width, isWhole(), initial,
          [&](Lanes column, Lanes mask, ArrayRef<Lanes> accumulators) {
            return emitVector(index, row, column, mask, accumulators);
          });
      for (auto [reduction, lanes] : llvm::zip_equal(pass.reductions, totals))
        perRow[reduction] = roundFor(
            reduction,
            kernel.getTarget().reduceLanes(lanes, [&](Lanes a, Lanes b) {
              return reduction.combine(a, b);
            }));
      emitRowValues(row);
    }
    storeRowResults(row);
  }

  Kernel &kernel;
  int64_t width = kernel.getTarget().getLoopLanes();
  ArrayRef<Dim> frame;
  /// The kernel's results, by what they have one value for.
  SmallVector<size_t> elementResults, rowResults, partResults;
  int64_t parts = 0;
  SmallVector<Pass> passes;
  DenseMap<Value, Memory> spills;

  /// The workgroup's part, and the columns that it covers.
  Lanes part, firstColumn, length;
  llvm::MapVector<Value, Lanes> perRow;
};

} // namespace

void emitRows(Kernel &kernel) { RowSkeleton(kernel).emit(); }

} // namespace cogway::codegen
