// The scatter skeleton. Each workgroup owns some rows of the table, reads all
// the indices, and applies the updates that are its own. Every row thus gets
// its updates in order, however many workgroups there are.

#include "lib/CodeGen/ElementEmitter.h"
#include "lib/CodeGen/Skeletons.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway::codegen {
namespace {

class ScatterSkeleton {
public:
  ScatterSkeleton(Kernel &kernel, Operation *op)
      : kernel(kernel), adds(isa<ScatterAddOp>(op)), table(op->getOperand(0)),
        indices(op->getOperand(1)), updates(op->getOperand(2)),
        picks(typeOf(indices).getShape()),
        rows(typeOf(table).getShape().front()),
        inRow(typeOf(table).getShape().drop_front()),
        columns(inRow.empty() ? Dim(1) : inRow.back()),
        layout(kernel.layOutScatter(rows,
                                    std::max<int64_t>(columns.getBound(), 1))) {
  }

  void emit() {
    int64_t pieces =
        std::max<int64_t>(1, ceilDiv(columns.getBound(), layout.columns));
    Grid grid{layout.owners * pieces, layout.mostOwners * pieces, layout.team};
    kernel.forWorkgroup(grid, [&](Lanes id) {
      Lanes owner = id / pieces;
      Lanes start = id % pieces * layout.columns;
      firstColumn = start + kernel.getThread() * layout.width;
      end = min(start + layout.columns, kernel.size(columns));
      kernel.forEachMatch(
          kernel.size(product(picks)),
          [&](Lanes i) { return equal(findRow(i) % layout.owners, owner); },
          [&](ArrayRef<Lanes> found, Lanes count) { addRows(found, count); });
    });
  }

private:
  /// An update, and the row that it is for.
  struct Pick {
    Indices from;
    Lanes row;
  };

  Lanes findRow(Lanes pick) const {
    return clampIndex(kernel,
                      ElementEmitter(kernel, 1).emit(
                          indices, delinearize(kernel, pick, picks)),
                      rows);
  }

  void addRows(ArrayRef<Lanes> found, Lanes count) const {
    SmallVector<Pick> batch;
    for (Lanes pick : found)
      batch.push_back({delinearize(kernel, pick, picks), findRow(pick)});
    if (inRow.empty())
      return kernel.when(equal(kernel.getThread(), 0),
                         [&] { addVectors(batch, count, {}, 1, {}); });

    Lanes lines = kernel.size(product(inRow.drop_back()));
    kernel.loop(kernel.size(0), lines, 1, [&](Lanes line) {
      Indices outer = delinearize(kernel, line, inRow.drop_back());
      kernel.loopLanes(
          end - firstColumn, layout.width, layout.width * layout.team,
          isMultiple(columns, layout.width), {},
          [&](Lanes column, Lanes mask, ArrayRef<Lanes>) {
            Indices place = outer;
            place.push_back({firstColumn + column, Index::Kind::FromAligned});
            addVectors(batch, count, place, layout.width, mask);
            return LanesList();
          });
    });
  }

  /// All loads go first, so a row that comes twice is passed on in registers.
  /// The result already holds the table.
  void addVectors(ArrayRef<Pick> batch, Lanes count, const Indices &place,
                  int64_t width, Lanes mask) const {
    ElementEmitter emitter(kernel, width, mask);
    auto at = [&](Indices leading) {
      leading.append(place);
      return leading;
    };
    LanesList sums;
    for (const Pick &pick : batch) {
      if (!adds) {
        sums.push_back(emitter.emitVector(updates, at(pick.from)));
        continue;
      }
      Lanes old = emitter.emitVector(table, at({Index{pick.row}}));
      for (auto [earlier, sum] : llvm::zip(batch, sums))
        old = select(equal(earlier.row, pick.row), sum, old);
      sums.push_back(old + emitter.emit(updates, at(pick.from)));
    }
    for (auto [index, pick, sum] : llvm::enumerate(batch, sums))
      kernel.when(count > index,
                  [&] { emitter.store(0, at({Index{pick.row}}), sum); });
  }

  Kernel &kernel;
  bool adds;
  Value table, indices, updates;
  ArrayRef<Dim> picks;
  const Dim &rows;
  ArrayRef<Dim> inRow;
  Dim columns;
  ScatterLayout layout;
  /// The thread's first column, and the end of the workgroup's.
  Lanes firstColumn, end;
};

} // namespace

void emitScatter(Kernel &kernel, Operation *op) {
  ScatterSkeleton(kernel, op).emit();
}

} // namespace cogway::codegen
