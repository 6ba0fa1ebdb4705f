// The scatter skeleton. Each workgroup owns some rows of the table, reads all
// the indices, and adds the updates that are its own. Every row thus gets its
// updates in order, however many workers there are.

#include "lib/CodeGen/ElementEmitter.h"
#include "lib/CodeGen/Skeletons.h"
#include "lib/CodeGen/Target.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway::codegen {

/// Adds the update at `pick` to `row`, which the result already holds.
static void addRow(const Kernel &kernel, ScatterAddOp op, const Indices &pick,
                   Lanes row) {
  auto add = [&](const Indices &inRow, int64_t width, Lanes mask) {
    Indices from = pick, to{Index{row}};
    from.append(inRow);
    to.append(inRow);
    ElementEmitter emitter(kernel, width, mask);
    emitter.store(0, to,
                  emitter.emitVector(op.getTable(), to) +
                      emitter.emit(op.getUpdates(), from));
  };
  ArrayRef<Dim> shape = op.getType().getShape().drop_front();
  if (shape.empty())
    return add({}, 1, {});
  int64_t width = kernel.getTarget().getLoopLanes();
  Lanes lines = kernel.size(product(shape.drop_back()));
  kernel.loop(kernel.size(0), lines, 1, [&](Lanes line) {
    Indices outer = delinearize(kernel, line, shape.drop_back());
    kernel.loopLanes(kernel.size(shape.back()), width,
                     isMultiple(shape.back(), width),
                     [&](Lanes column, Lanes mask) {
                       Indices inRow = outer;
                       inRow.push_back({column, Index::Kind::FromAligned});
                       add(inRow, width, mask);
                     });
  });
}

void emitScatter(Kernel &kernel, ScatterAddOp op) {
  ArrayRef<Dim> picks = op.getIndices().getType().getShape();
  const Dim &rows = op.getType().getShape().front();
  Lanes owners = min(kernel.getWorkers(), kernel.size(rows));
  kernel.forWorkgroup(owners, [&](Lanes id) {
    kernel.loop(kernel.size(0), kernel.size(product(picks)), 1, [&](Lanes i) {
      Indices pick = delinearize(kernel, i, picks);
      Lanes row = clampIndex(
          kernel, ElementEmitter(kernel, 1).emit(op.getIndices(), pick), rows);
      kernel.when(equal(row % owners, id),
                  [&] { addRow(kernel, op, pick, row); });
    });
  });
}

} // namespace cogway::codegen
