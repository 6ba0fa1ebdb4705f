// The map and reduce skeleton. A workgroup takes some rows, and a team of its
// threads makes the plan's passes along each.

#include "lib/CodeGen/ElementEmitter.h"
#include "lib/CodeGen/RowPlan.h"
#include "lib/CodeGen/Skeletons.h"

#include "llvm/ADT/MapVector.h"

#include <numeric>

using namespace mlir;
using namespace cogway::train;

namespace cogway::codegen {

/// Stores the results that have one value for `row`.
static void storeRowResults(const RowPlan &plan, ElementEmitter emitter,
                            const Indices &row) {
  LanesList values;
  for (const RowPlan::Result &result : plan.rowResults)
    values.push_back(emitter.emit(result.value, row));
  for (auto [result, value] : llvm::zip_equal(plan.rowResults, values))
    emitter.store(result.index, row, value);
}

namespace {
class RowSkeleton {
public:
  RowSkeleton(Kernel &kernel, RowPlan &plan)
      : kernel(kernel), plan(plan), columns(plan.frame.back()),
        layout(kernel.layOutRows(plan.getWork())), width(layout.width),
        pieces(
            std::max<int64_t>(1, ceilDiv(columns.getBound(), layout.columns))) {
    if (layout.spills)
      plan.planSpills();
    for (const RowPlan::Pass &pass : plan.passes)
      for (Value value : pass.spills)
        spills[value] = kernel.allocate(roundUp(columns.getBound(), width));
    if (layout.spills)
      for (const RowPlan::Result &result : plan.partResults)
        ownSums[result.index] = kernel.allocate(
            roundUp(std::min(layout.columns, columns.getBound()), width));
  }

  void emit() {
    ArrayRef<Dim> outer = plan.frame.drop_back();
    Lanes rows = kernel.size(product(outer));
    // Parts are fixed by the op.
    int64_t parts = plan.parts;
    Lanes rowsEach = parts ? ceilDiv(rows, parts) : kernel.size(layout.rows);
    Lanes count = parts ? kernel.size(parts) : ceilDiv(rows, layout.rows);
    int64_t most =
        parts ? parts : ceilDiv(product(outer).getBound(), layout.rows);

    Grid grid{count * pieces, most * pieces, layout.team * layout.teams,
              layout.residents};
    kernel.forWorkgroup(grid, [&](Lanes id) {
      part = id / pieces;
      member = kernel.getThread() % layout.team;
      Lanes start = id % pieces * layout.columns;
      firstColumn = start + member * width;
      end = pieces == 1 ? kernel.size(columns)
                        : min(start + layout.columns, kernel.size(columns));
      Lanes first = part * rowsEach;
      Lanes own = first + kernel.getThread() / layout.team;
      if (!parts && layout.rows == layout.teams)
        return kernel.when(own < rows,
                           [&] { emitRow(delinearize(kernel, own, outer)); });
      finishParts(kernel.loop(own, min(first + rowsEach, rows), layout.teams,
                              startParts(),
                              [&](Lanes row, ArrayRef<Lanes> carried) {
                                partSums.assign(carried.begin(), carried.end());
                                emitRow(delinearize(kernel, row, outer));
                                return partSums;
                              }));
    });
  }

private:
  /// One of this thread's vectors in a row.
  struct Vector {
    ElementEmitter emitter;
    Indices indices;
    Lanes column, mask;
  };

  bool isWhole() const { return isMultiple(columns, width); }
  int64_t getStep() const { return layout.team * width; }

  /// Loops over this thread's vectors from column `begin`, as columns and
  /// masks.
  LanesList loopVectors(
      Lanes begin, ArrayRef<Lanes> initial,
      function_ref<LanesList(Lanes, Lanes, ArrayRef<Lanes>)> work) const {
    return kernel.loopLanes(end - begin, width, getStep(), isWhole(), initial,
                            [&](Lanes i, Lanes mask, ArrayRef<Lanes> carried) {
                              return work(begin + i, mask, carried);
                            });
  }

  /// The column and mask of a vector that stays in registers.
  std::pair<Lanes, Lanes> locateSlot(int64_t slot) const {
    Lanes column = firstColumn + slot * getStep();
    int64_t reach = (slot + 1) * getStep();
    int64_t shortest =
        columns.getStatic().value_or(0) - (pieces - 1) * layout.columns;
    if (reach <= shortest)
      return {column, {}};
    return {column, isWhole() ? (column < end).splat(width)
                              : kernel.firstLanes(end - column, width)};
  }

  Memory locatePart(const RowPlan::Result &result, Lanes column) const {
    return kernel.getOutput(result.index)
        .advance(part * kernel.size(columns) + column,
                 std::gcd(getMultiple(columns), width));
  }

  /// Neighbouring parts in the result would pull cache lines back and forth
  /// between cores, so a workgroup with memory to spare keeps its own there.
  Memory locateSums(const RowPlan::Result &result, Lanes column) const {
    Memory own = ownSums.lookup(result.index);
    return own ? own + (column - firstColumn) : locatePart(result, column);
  }

  /// Column sums grow in registers if the vectors stay there.
  LanesList startParts() const {
    Lanes zeros = kernel.number(0).splat(width);
    if (layout.slots)
      return LanesList(layout.slots * plan.partResults.size(), zeros);
    for (const RowPlan::Result &result : plan.partResults)
      loopVectors(firstColumn, {},
                  [&](Lanes column, Lanes mask, ArrayRef<Lanes>) {
                    locateSums(result, column).store(zeros, mask);
                    return LanesList();
                  });
    return {};
  }

  void finishParts(ArrayRef<Lanes> sums) const {
    for (const RowPlan::Result &result : plan.partResults)
      if (layout.spills)
        loopVectors(firstColumn, {},
                    [&](Lanes column, Lanes mask, ArrayRef<Lanes>) {
                      locatePart(result, column)
                          .store(locateSums(result, column).load(width), mask);
                      return LanesList();
                    });
    for (int64_t slot = 0; slot < layout.slots; ++slot) {
      auto [column, mask] = locateSlot(slot);
      for (const RowPlan::Result &result : plan.partResults)
        locatePart(result, column).store(sums.consume_front(), mask);
    }
  }

  ElementEmitter createEmitter(int64_t lanes, Lanes mask) const {
    ElementEmitter emitter(kernel, lanes, mask);
    bindRowValues(emitter);
    return emitter;
  }

  void bindRowValues(ElementEmitter &emitter) const {
    for (auto [value, known] : perRow)
      emitter.bind(value, known);
  }

  Vector createVector(Indices row, Lanes column, Lanes mask) const {
    row.push_back({column, Index::Kind::FromAligned});
    return {createEmitter(width, mask), row, column, mask};
  }

  /// Loading several vectors before using any waits for memory only once.
  Vector loadVector(const Indices &row, Lanes column, Lanes mask) const {
    Vector vector = createVector(row, column, mask);
    for (Value value : plan.loads)
      vector.emitter.emit(value, vector.indices);
    return vector;
  }

  /// One pass over `vectors`. Returns the reductions' next accumulators.
  LanesList emitVectors(size_t pass, MutableArrayRef<Vector> vectors,
                        ArrayRef<Lanes> accumulators) {
    LanesList next(accumulators);
    for (auto &[emitter, indices, column, mask] : vectors) {
      bindRowValues(emitter);
      for (const RowPlan::Pass &earlier :
           ArrayRef(plan.passes).take_front(pass))
        for (Value value : earlier.spills)
          emitter.bind(value, (spills.at(value) + column).load(width));
      for (auto [reduction, total] :
           llvm::zip_equal(plan.passes[pass].reductions, next)) {
        Lanes combined = reduction.combine(
            total, emitter.emit(reduction.getInput(), indices));
        total = mask ? select(mask, combined, total) : combined;
      }
      for (Value value : plan.passes[pass].spills)
        (spills.at(value) + column).store(emitter.emitVector(value, indices));
    }
    if (pass + 1 == plan.passes.size())
      storeVectors(vectors);
    return next;
  }

  /// Every load comes before any store, for results that are in place.
  void storeVectors(MutableArrayRef<Vector> vectors) {
    LanesList values;
    for (Vector &vector : vectors)
      for (const RowPlan::Result &result : llvm::concat<const RowPlan::Result>(
               plan.elementResults, plan.partResults))
        values.push_back(
            vector.emitter.emitVector(result.value, vector.indices));

    ArrayRef<Lanes> left = values;
    Lanes *partSum = partSums.begin();
    for (auto &[emitter, indices, column, mask] : vectors) {
      for (const RowPlan::Result &result : plan.elementResults)
        emitter.store(result.index, indices, left.consume_front());
      for (const RowPlan::Result &result : plan.partResults) {
        if (layout.slots) {
          *partSum = *partSum + left.consume_front();
          ++partSum;
        } else {
          Memory sums = locateSums(result, column);
          sums.store(sums.load(width, mask) + left.consume_front(), mask);
        }
      }
    }
  }

  /// Writes the zeros of results whose rows are longer than the frame's.
  void storePadding(const Indices &row) const {
    for (const RowPlan::Result &result : plan.elementResults) {
      const Dim &padded =
          typeOf(kernel.getResults()[result.index]).getShape().back();
      if (padded == columns)
        continue;
      // Only the piece that holds the row's end has any to write.
      Lanes last =
          select(equal(end, kernel.size(columns)), kernel.size(padded), 0);
      kernel.loop(end + member, last, layout.team, [&](Lanes column) {
        Indices indices = row;
        indices.push_back({column});
        Lanes zero = ElementEmitter(kernel, 1).emit(
            kernel.getResults()[result.index].getDefiningOp()->getOperand(1),
            indices);
        ElementEmitter(kernel, 1).store(result.index, indices, zero);
      });
    }
  }

  bool isAvailable(Value value) const {
    Operation *op = value.getDefiningOp();
    return !op || perRow.contains(value) ||
           (!asRowReduction(value) &&
            llvm::all_of(op->getOperands(),
                         [&](Value operand) { return isAvailable(operand); }));
  }

  /// Finishes a pass's reductions, and computes the per-row values that they
  /// allow, so that the next pass finds them outside its loop.
  void emitRowValues(MutableArrayRef<ReduceOp> reductions, LanesList totals,
                     const Indices &row) {
    for (auto [reduction, total] : llvm::zip_equal(reductions, totals))
      total = reduceLanes(
          total, [&](Lanes a, Lanes b) { return reduction.combine(a, b); });
    totals = kernel.reduceTeam(layout.team, totals,
                               [&](size_t index, Lanes a, Lanes b) {
                                 return reductions[index].combine(a, b);
                               });
    for (auto [reduction, total] : llvm::zip_equal(reductions, totals))
      perRow[reduction] = kernel.roundFor(reduction, total);

    ElementEmitter emitter = createEmitter(1, {});
    for (PointwiseOp op : kernel.getBody().getOps<PointwiseOp>()) {
      Value result = op->getResult(0);
      if (!plan.isPerElement(result) && !perRow.contains(result) &&
          llvm::any_of(
              op->getOperands(),
              [&](Value operand) { return perRow.contains(operand); }) &&
          isAvailable(result)) {
        perRow[result] = emitter.emit(result, row);
      }
    }
  }

  /// One pass over a row that does not stay in registers.
  LanesList streamRow(size_t pass, const Indices &row, LanesList totals) {
    Lanes rest = firstColumn;
    if (layout.unroll > 1) {
      int64_t turn = layout.unroll * getStep();
      rest = rest + (end - (firstColumn - member * width)) / turn * turn;
      totals = kernel.loop(
          firstColumn, rest, turn, totals,
          [&](Lanes column, ArrayRef<Lanes> carried) {
            SmallVector<Vector, 0> vectors;
            for (int64_t offset = 0; offset < turn; offset += getStep())
              vectors.push_back(loadVector(row, column + offset, {}));
            return emitVectors(pass, vectors, carried);
          });
    }
    return loopVectors(rest, totals,
                       [&](Lanes column, Lanes mask, ArrayRef<Lanes> carried) {
                         Vector vector = createVector(row, column, mask);
                         return emitVectors(pass, vector, carried);
                       });
  }

  void emitRow(const Indices &row) {
    SmallVector<Vector, 0> slots;
    for (int64_t slot = 0; slot < layout.slots; ++slot) {
      auto [column, mask] = locateSlot(slot);
      slots.push_back(loadVector(row, column, mask));
    }
    for (auto [index, pass] : llvm::enumerate(plan.passes)) {
      LanesList totals;
      for (ReduceOp reduction : pass.reductions)
        totals.push_back(kernel.getIdentity(reduction).splat(width));
      totals = layout.slots ? emitVectors(index, slots, totals)
                            : streamRow(index, row, totals);
      if (!totals.empty())
        emitRowValues(pass.reductions, totals, row);
    }
    storePadding(row);
    if (!plan.getWork().reducesRows)
      return;
    kernel.synchronize(layout.team);
    kernel.when(equal(member, 0),
                [&] { storeRowResults(plan, createEmitter(1, {}), row); });
  }

  Kernel &kernel;
  RowPlan &plan;
  const Dim &columns;
  RowLayout layout;
  int64_t width;
  /// The workgroups that share a row.
  int64_t pieces;
  DenseMap<Value, Memory> spills;
  /// By the index of their result.
  DenseMap<size_t, Memory> ownSums;

  /// The workgroup's part, and the thread's number in its team.
  Lanes part, member;
  /// The thread's first column, and the end of the workgroup's.
  Lanes firstColumn, end;
  /// For each slot, the sums of the plan's `partResults` so far.
  LanesList partSums;
  llvm::MapVector<Value, Lanes> perRow;
};
} // namespace

void emitRows(Kernel &kernel) {
  RowPlan plan(kernel.getBody());
  if (!plan.frame.empty())
    return RowSkeleton(kernel, plan).emit();
  kernel.forWorkgroup({kernel.size(1)}, [&](Lanes) {
    storeRowResults(plan, ElementEmitter(kernel, 1), {});
  });
}

} // namespace cogway::codegen
