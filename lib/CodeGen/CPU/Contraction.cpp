// The matrix product skeleton. A workgroup owns a block of the result. For each
// range of the depth it packs its columns of `rhs` to stay in the second-level
// cache, and runs strips of `lhs` across them from the first. The epilogue
// takes each tile as it is finished.
//
// Every element is one sum in order of depth, so no blocking changes a bit.

#include "lib/CodeGen/CPU/Blocking.h"
#include "lib/CodeGen/CPU/Packing.h"

#include <numeric>

using namespace mlir;
using namespace cogway::train;

namespace cogway::codegen {
namespace {

/// The most rows that share one packed block of `rhs`. More would not make its
/// packing noticeably cheaper, and their unfinished sums take memory.
constexpr int64_t kMostRows = 1536;
/// The depth of a block. A deep one saves trips through `sums`, and a wide one
/// packs `lhs` less often.
constexpr int64_t kInPlaceWords = 384, kPackedWords = 256;

/// The size of equal blocks that cover `total`, each a multiple of `unit` and
/// about `most` or less.
int64_t divideEvenly(int64_t total, int64_t most, int64_t unit) {
  int64_t units = std::max<int64_t>(1, ceilDiv(total, unit));
  int64_t blocks = ceilDiv(units, std::max<int64_t>(1, most / unit));
  return ceilDiv(units, blocks) * unit;
}

class ContractionSkeleton {
public:
  ContractionSkeleton(CPUKernel &kernel, MatmulOp op)
      : kernel(kernel), op(op), shape(op.getType().getShape()),
        m(shape.end()[-2]), n(shape.back()),
        k(op.getLhs().getType().getShape().back()),
        tile(kernel.getTile(op.getLhs().getType().getElement(), n.getBound())) {
    chooseBlocks();
  }

  void emit() {
    Blocking blocking(kernel, tile, shape, mostRows, blockColumns);
    auto locate = [&](Lanes workgroup) -> Window {
      Blocking::Block block = blocking.locate(workgroup);
      return {op, delinearize(kernel, block.matrix, shape.drop_back(2)),
              block.rows, block.columns};
    };
    kernel.forWorkgroup({blocking.getCount()}, [&](Lanes id) {
      result = locate(id);
      following =
          locate(min(id + kernel.getWorkers(), blocking.getCount() - 1));
      across = ceilDiv(result.columns.size, tile.columns);
      // An empty sum still has an epilogue.
      Lanes end = isOneBlock() ? kernel.size(1) : max(kernel.size(k), 1);
      kernel.loop(kernel.size(0), end, blockDepth,
                  [&](Lanes start) { emitDepthBlock(cutDepth(start)); });
    });
  }

private:
  /// How `lhs` reaches the tile multiply.
  enum class Route : uint8_t { InPlace, RowByRow, Transposed };

  bool isOneBlock() const { return blockDepth >= k.getBound(); }

  void chooseBlocks() {
    Value lhs = op.getLhs();
    bool hasWords = typeOf(lhs).getElementBytes() * tile.pairing == 4 &&
                    isMultiple(k, tile.pairing);
    if (findContiguousDim(lhs) == std::ssize(shape) - 2)
      route = Route::Transposed;
    else
      route = isa<BlockArgument>(lhs) && hasWords ? Route::InPlace
                                                  : Route::RowByRow;

    // Each row of a transposed `lhs` lies in a page of its own, so as much of
    // it is packed at once as an eighth of the cache holds.
    int64_t strips = kernel.getCacheBytes() / 8 / (kPackedWords * 8 * 4);
    groupRows =
        route == Route::Transposed
            ? divideEvenly(m.getBound(), strips * tile.rows, 2 * tile.rows)
            : tile.rows;
    panelRows =
        std::max<int64_t>(kernel.getRegisterLanes() / tile.rows, 1) * tile.rows;
    panelWidth = static_cast<int64_t>(llvm::PowerOf2Ceil(panelRows));

    int64_t words = route == Route::InPlace ? kInPlaceWords : kPackedWords;
    int64_t depthUnit = kernel.getLoopLanes() * tile.pairing;
    blockDepth = divideEvenly(k.getBound(), words * tile.pairing, depthUnit);
    blockWords = blockDepth / tile.pairing;
    // Two threads may share the cache, so take more only to save packing.
    int64_t room = kernel.getCacheBytes() / (route == Route::InPlace ? 3 : 2);
    int64_t columns = room / (4 * blockWords);
    blockColumns = divideEvenly(n.getBound(), columns, tile.columns);
    mostRows = divideEvenly(m.getBound(), kMostRows, tile.rows);

    packedRhs = kernel.allocate(blockWords * blockColumns);
    if (route != Route::InPlace)
      packedLhs =
          kernel.allocate(ceilDiv(groupRows, panelRows) * getPanelStride());
    sums = kernel.allocate(isOneBlock() ? tile.rows * tile.columns
                                        : mostRows * blockColumns);
  }

  /// One more cache line keeps the panels out of each other's cache sets.
  int64_t getPanelStride() const { return blockWords * panelWidth + 16; }

  Span cutDepth(Lanes start) const {
    if (isOneBlock())
      return {kernel.size(0), kernel.size(k), getMultiple(k)};
    if (k.getStatic() && isMultiple(k, blockDepth))
      return {start, kernel.size(blockDepth), blockDepth};
    return {start, min(kernel.size(k) - start, blockDepth),
            std::gcd(getMultiple(k), blockDepth)};
  }

  void emitDepthBlock(const Span &depth) {
    Window rhs{op.getRhs(), result.batch, depth, result.columns};
    PanelLayout panels{tile.columns, tile.columns, tile.columns,
                       blockWords * tile.columns, tile.pairing};
    if (rhs.transposed().isContiguous())
      packAlongColumns(kernel, rhs, panels, packedRhs);
    else
      packAlongRows(kernel, rhs, panels, packedRhs);

    // What comes next is this block's next depth, or else the start of the
    // block that this worker will most likely take.
    Lanes isLast = isOneBlock() ? equal(depth.start, 0)
                                : depth.start + blockDepth >= kernel.size(k);
    Span nextDepth = cutDepth(select(isLast, 0, depth.start + blockDepth));
    Window next = result;
    for (auto [index, other] : llvm::zip_equal(next.batch, following.batch))
      index.value = select(isLast, other.value, index.value);
    next.rows.start = select(isLast, following.rows.start, result.rows.start);
    next.columns = {
        select(isLast, following.columns.start, result.columns.start),
        select(isLast, following.columns.size, result.columns.size)};

    Lanes stretches = ceilDiv(depth.size, tile.stretch * tile.pairing);
    Lanes perStrip = across * stretches;
    Lookahead nextRhs(kernel,
                      {op.getRhs(), next.batch, nextDepth, next.columns},
                      result.rows.size / tile.rows * perStrip);

    kernel.loop(kernel.size(0), result.rows.size, groupRows, [&](Lanes first) {
      Span rows{result.rows.start + first,
                min(result.rows.size - first, groupRows)};
      Window lhs{op.getLhs(), result.batch, rows, depth};
      packLhs(lhs);

      Lanes wraps = first + groupRows >= result.rows.size;
      Lookahead nextLhs(
          kernel,
          {op.getLhs(),
           result.batch,
           {select(wraps, next.rows.start, rows.start + groupRows),
            kernel.size(groupRows)},
           {select(wraps, nextDepth.start, depth.start),
            kernel.size(blockDepth)}},
          groupRows / tile.rows * perStrip);
      Lanes end = groupRows == tile.rows ? kernel.size(1) : rows.size;
      kernel.loop(kernel.size(0), end, tile.rows, [&](Lanes row) {
        emitStrip(lhs, first, row, isLast, [&](Lanes column, Lanes stretch) {
          Lanes share = column / tile.columns * stretches + stretch;
          nextLhs.prefetch(row / tile.rows * perStrip + share);
          nextRhs.prefetch((first + row) / tile.rows * perStrip + share);
        });
      });
    });
  }

  void packLhs(const Window &lhs) const {
    if (route == Route::RowByRow) {
      Type bf16 = kernel.getBuilder().getBF16Type();
      packAlongRows(kernel, lhs, rowMajor(kernel.getLoopLanes(), blockDepth),
                    tile.pairing == 2 ? packedLhs.as(bf16) : packedLhs);
    }
    if (route != Route::Transposed)
      return;
    PanelLayout panels{panelWidth, panelRows, panelWidth, getPanelStride(),
                       tile.pairing};
    Window window = lhs.transposed(), full = window;
    full.columns.size = kernel.size(groupRows);
    full.spare = panelWidth - panelRows;
    kernel.when(
        lhs.rows.start + (groupRows + full.spare) <= kernel.size(m),
        [&] { packAlongRows(kernel, full, panels, packedLhs); },
        [&] { packAlongRows(kernel, window, panels, packedLhs); });
  }

  /// Points `product` at the strip that starts at `row` of `lhs`.
  void locateStrip(const Window &lhs, Lanes row, TileProduct &product) const {
    product.aDepthStride = 1;
    if (route == Route::InPlace) {
      product.a = ElementEmitter(kernel, 1).findInMemory(
          lhs.tensor, lhs.locate(row, kernel.size(0)));
      product.aRowStride = kernel.size(k) / tile.pairing;
    } else if (route == Route::RowByRow) {
      product.a = packedLhs;
      product.aRowStride = kernel.size(blockWords);
    } else {
      product.a =
          packedLhs + (row / panelRows * getPanelStride() + row % panelRows);
      product.aRowStride = kernel.size(1);
      product.aDepthStride = panelWidth;
    }
  }

  /// `first` is where `lhs` starts in the block, and `row` is in `lhs`.
  /// `prefetchOperands` gets a tile's column and the number of a stretch.
  void emitStrip(const Window &lhs, Lanes first, Lanes row, Lanes isLast,
                 function_ref<void(Lanes, Lanes)> prefetchOperands) const {
    const Span &depth = lhs.columns;
    TileProduct product;
    locateStrip(lhs, row, product);
    product.bDepthStride = product.cRowStride = tile.columns;
    product.rows = min(lhs.rows.size - row, tile.rows);
    product.depth = ceilDiv(depth.size, tile.pairing);
    product.accumulates = depth.start > 0;
    product.tail = n.getStatic().value_or(0) % tile.columns;

    Lanes top = first + row;
    kernel.loop(
        kernel.size(0), result.columns.size, tile.columns, [&](Lanes column) {
          product.b = packedRhs + column * blockWords;
          product.c =
              isOneBlock()
                  ? sums
                  : sums + (top * across * tile.columns + column * tile.rows);
          auto meanwhile = [&](Lanes stretch) {
            prefetchOperands(column, stretch);
            prefetchRows(product.c, top, column, stretch, isLast);
          };
          product.meanwhile = meanwhile;
          product.columns = result.columns.size - column;
          kernel.multiply(tile, product);
          kernel.when(isLast, [&] { emitEpilogue(product, top, column); });
        });
  }

  /// Asks for some rows of the next tile's sums, and of this one's epilogue.
  void prefetchRows(Memory tileSums, Lanes top, Lanes column, Lanes stretch,
                    Lanes isLast) const {
    int64_t stretches = ceilDiv(blockWords, tile.stretch);
    int64_t each = ceilDiv(tile.rows, stretches);
    // A shallow tile ends before memory could answer, so it asks for the next
    // strip's.
    if (stretches <= 2)
      top = top + tile.rows;
    Lanes end = min((stretch + 1) * each, tile.rows);
    kernel.loop(stretch * each, end, 1, [&](Lanes row) {
      for (int64_t lane = 0; lane < tile.columns && !isOneBlock(); lane += 16)
        (tileSums + (row + tile.rows) * tile.columns + lane)
            .prefetch(/*toWrite=*/true);
      kernel.when(isLast, [&] {
        ElementEmitter emitter(kernel, tile.columns);
        emitter.bind(result.tensor, kernel.number(0));
        Indices indices = result.locate(top + row, column);
        emitter.prefetch(kernel.getResults(), indices);
        for (size_t index : llvm::seq(kernel.getResults().size()))
          emitter.prefetchResult(index, indices);
      });
    });
  }

  void emitEpilogue(const TileProduct &product, Lanes top, Lanes column) const {
    auto emitRows = [&](Lanes mask) {
      kernel.loop(kernel.size(0), product.rows, 1, [&](Lanes row) {
        ElementEmitter emitter(kernel, tile.columns, mask);
        Lanes sum = (product.c + row * tile.columns).load(tile.columns);
        emitter.bind(result.tensor, kernel.roundFor(result.tensor, sum));
        Indices indices = result.locate(top + row, column);
        LanesList values;
        for (Value value : kernel.getResults())
          values.push_back(emitter.emitVector(value, indices));
        for (auto [index, lanes] : llvm::enumerate(values))
          emitter.store(index, indices, lanes);
      });
    };
    if (isMultiple(n, tile.columns))
      return emitRows({});
    Lanes left = result.columns.size - column;
    kernel.when(
        left >= tile.columns, [&] { emitRows({}); },
        [&] { emitRows(kernel.firstLanes(left, tile.columns)); });
  }

  CPUKernel &kernel;
  mutable MatmulOp op;
  ArrayRef<Dim> shape;
  Dim m, n, k;
  Tile tile;

  Route route = Route::InPlace;
  int64_t blockDepth = 0, blockWords = 0, blockColumns = 0, mostRows = 0,
          groupRows = 0;
  /// A transposed `lhs` is packed in panels of as many strips as a register
  /// holds, each padded to a power of two.
  int64_t panelRows = 0, panelWidth = 0;
  /// `sums` holds unfinished tiles, one after another.
  Memory packedLhs, packedRhs, sums;
  /// The workgroup's block, and the one that its worker is likely to take next.
  Window result, following;
  /// The tiles in a row of the block.
  Lanes across;
};

} // namespace

void emitContraction(CPUKernel &kernel, MatmulOp op) {
  ContractionSkeleton(kernel, op).emit();
}

} // namespace cogway::codegen
