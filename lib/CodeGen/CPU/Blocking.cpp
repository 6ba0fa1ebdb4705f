#include "lib/CodeGen/CPU/Blocking.h"

#include <numeric>

using namespace mlir;
using namespace cogway::train;

namespace cogway::codegen {

Blocking::Blocking(const CPUKernel &kernel, const Tile &tile,
                   ArrayRef<Dim> shape, int64_t mostRows, int64_t mostColumns)
    : kernel(kernel), tile(tile), n(shape.back()),
      rows(kernel.size(shape.end()[-2])), columns(kernel.size(n)) {
  Lanes matrices = kernel.size(product(shape.drop_back(2)));
  chooseWidth(matrices, mostRows, mostColumns);
  chooseHeight(columnBlocks * matrices, mostRows);
}

/// A square packs the least for its work, so a worker's share is made as square
/// as the matrix allows.
void Blocking::chooseWidth(Lanes matrices, int64_t mostRows,
                           int64_t mostColumns) {
  Lanes share = rows * columns * matrices / kernel.getWorkers();
  Lanes side = sqrt(share.convert(kernel.getBuilder().getF32Type()))
                   .convert(share.getElement());
  Lanes wanted = max(max(side, share / max(min(rows, mostRows), 1)), 1);
  Lanes count =
      ceilDiv(columns, min(roundUp(wanted, tile.columns), mostColumns));
  width = mostColumns == tile.columns
              ? kernel.size(mostColumns)
              : roundUp(max(ceilDiv(columns, max(count, 1)), 1), tile.columns);
  columnBlocks = ceilDiv(columns, width);
}

/// Each cut of a strip of columns packs `rhs` again, which takes as long as
/// multiplying some tens of rows.
void Blocking::chooseHeight(Lanes strips, int64_t mostRows) {
  constexpr int64_t kTries = 4;
  constexpr int64_t kFewestRowsToCut = 384, kFewestRowsForEachWorker = 1000;
  Lanes workers = kernel.getWorkers();
  Lanes count = max(max(ceilDiv(rows, mostRows), workers / max(strips, 1)), 1);
  Lanes cutsLast = (workers > 1) & (rows >= count * kFewestRowsToCut) &
                   (rows * strips >= workers * kFewestRowsForEachWorker);
  // Otherwise, cut until workers would stand idle for at most a sixteenth.
  Lanes finer = count;
  for (int64_t attempt = 0; attempt < kTries; ++attempt) {
    Lanes total = finer * strips;
    Lanes slots = ceilDiv(total, workers) * workers;
    finer = select((slots - total) * 16 > slots, finer + 1, finer);
  }
  height = roundUp(ceilDiv(rows, select(cutsLast, count, finer)), tile.rows);
  height = min(max(height, 2 * tile.rows), mostRows);
  rowBlocks = ceilDiv(rows, height);
  blocks = rowBlocks * strips;
  cutBlocks = select(cutsLast, min(blocks, workers), 0);
}

Blocking::Block Blocking::locate(Lanes workgroup) const {
  Lanes whole = blocks - cutBlocks;
  Lanes isPiece = workgroup >= whole;
  Lanes late = max(workgroup - whole, 0), each = max(cutBlocks, 1);
  Lanes block = select(isPiece, whole + late % each, workgroup);
  Lanes piece = late / each;

  Lanes row = block % rowBlocks * height;
  Lanes size = min(rows - row, height);
  Lanes quarter = size / (4 * tile.rows) * tile.rows;
  Lanes begin = select(piece > 0, size - (kPieces - piece) * quarter, 0);
  Lanes end = select(isPiece, size - (kPieces - 1 - piece) * quarter, size);

  Lanes strip = block / rowBlocks;
  Lanes column = strip % columnBlocks * width;
  return {strip / columnBlocks,
          {row + begin, end - begin},
          {column, min(columns - column, width),
           std::gcd(getMultiple(n), tile.columns)}};
}

} // namespace cogway::codegen
