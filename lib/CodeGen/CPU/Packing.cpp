#include "lib/CodeGen/CPU/Packing.h"

#include "runtime/ABI/Kernel.h"

using namespace mlir;

namespace cogway::codegen {

bool Window::isContiguous() const {
  return findContiguousDim(tensor) ==
         train::typeOf(tensor).getRank() - (isTransposed ? 2 : 1);
}

Indices Window::locate(Lanes row, Lanes column) const {
  Indices indices = batch;
  indices.push_back({rows.start + row});
  indices.push_back({columns.start + column, Index::Kind::From});
  if (isTransposed)
    std::swap(indices.end()[-2], indices.back());
  return indices;
}

/// Zero in the lanes that are masked off, even if the tensor is a broadcast.
static Lanes read(const Kernel &kernel, const Window &window, Lanes row,
                  Lanes column, int64_t width, Lanes mask) {
  Lanes lanes = ElementEmitter(kernel, width, mask)
                    .emitVector(window.tensor, window.locate(row, column));
  return mask ? select(mask, lanes, 0) : lanes;
}

static Lanes toHalves(Lanes values) {
  Builder &b = values.getBuilder();
  return (values.bitcast(b.getI32Type()) >> 16).convert(b.getI16Type());
}

Lanes pairRows(Lanes even, Lanes odd) {
  SmallVector<int64_t> lanes;
  for (int64_t lane : llvm::seq(even.getWidth()))
    lanes.append({lane, even.getWidth() + lane});
  return reinterpret(pickLanes(toHalves(even), toHalves(odd), lanes),
                     even.getElement());
}

Lanes pairNeighbours(Lanes values) {
  return reinterpret(toHalves(values), values.getElement());
}

LanesList unpair(Lanes words, int64_t pairing) {
  if (pairing == 1)
    return {words};
  Builder &b = words.getBuilder();
  Lanes bits = words.bitcast(b.getI32Type());
  return {(bits << 16).bitcast(b.getF32Type()),
          (bits & 0xffff0000U).bitcast(b.getF32Type())};
}

void packAlongRows(const Kernel &kernel, const Window &window,
                   const PanelLayout &layout, Memory to) {
  // Rows lie too far apart for the hardware to see the next ones coming.
  constexpr int64_t kRowsAhead = 8;
  constexpr int64_t kMostUnrolled = 16;
  bool whole = layout.step == layout.width &&
               window.columns.multiple % layout.width == 0;
  auto copyRow = [&](Lanes row, bool isLone) {
    Memory toRow = to + row / layout.pairing * layout.rowStride;
    auto copy = [&](Lanes column, Lanes mask, ArrayRef<Lanes>) {
      auto readRow = [&](Lanes number) {
        ElementEmitter(kernel, layout.width)
            .prefetch(window.tensor,
                      window.locate(number + kRowsAhead, column));
        return read(kernel, window, number, column, layout.width, mask);
      };
      Lanes lanes = readRow(row);
      if (layout.pairing == 2)
        lanes = pairRows(lanes, isLone ? lanes.like(0).splat(layout.width)
                                       : readRow(row + 1));
      (toRow + column / layout.step * layout.panelStride).store(lanes);
      return LanesList();
    };
    // Straight code is much faster for a few vectors.
    std::optional<int64_t> columns = window.columns.size.getConstant();
    if (!columns || *columns > kMostUnrolled * layout.width) {
      kernel.loopLanes(window.columns.size, layout.width, layout.step, whole,
                       {}, copy);
      return;
    }
    for (int64_t column = 0; column < *columns; column += layout.step) {
      bool fits = column + layout.width <= *columns + window.spare;
      copy(kernel.size(column),
           fits ? Lanes()
                : kernel.firstLanes(kernel.size(*columns - column),
                                    layout.width),
           {});
    }
  };
  Lanes paired = window.rows.size / layout.pairing * layout.pairing;
  kernel.loop(kernel.size(0), paired, layout.pairing,
              [&](Lanes row) { copyRow(row, /*isLone=*/false); });
  if (window.rows.multiple % layout.pairing != 0)
    kernel.when(paired < window.rows.size,
                [&] { copyRow(paired, /*isLone=*/true); });
}

/// Transposes a square in rounds that swap ever larger blocks. Only the rounds
/// on blocks of four and more lanes cross a 128-bit boundary.
static void transpose(MutableArrayRef<Lanes> square) {
  int64_t size = std::ssize(square);
  for (int64_t block = 1; block < size; block *= 2) {
    SmallVector<int64_t> even, odd;
    for (int64_t lane = 0; lane < size; ++lane) {
      even.push_back(lane & block ? size + lane - block : lane);
      odd.push_back(even.back() + block);
    }
    for (int64_t row = 0; row < size; ++row) {
      if (row & block)
        continue;
      Lanes upper = square[row], lower = square[row + block];
      square[row] = pickLanes(upper, lower, even);
      square[row + block] = pickLanes(upper, lower, odd);
    }
  }
}

void packAlongColumns(const CPUKernel &kernel, const Window &window,
                      const PanelLayout &layout, Memory to) {
  int64_t size = kernel.getRegisterLanes();
  int64_t width = size * layout.pairing;
  Window source = window.transposed();
  Lanes lines = source.rows.size;
  kernel.loop(
      kernel.size(0), roundUp(lines, layout.width), size, [&](Lanes first) {
        Memory toLine = to + (first / layout.width * layout.panelStride +
                              first % layout.width);
        auto copy = [&](Lanes depth, Lanes mask) {
          LanesList square;
          for (int64_t line = 0; line < size; ++line) {
            ElementEmitter(kernel, width)
                .prefetch(source.tensor,
                          source.locate(first + (line + size), depth));
            Lanes lanes = read(kernel, source, min(first + line, lines - 1),
                               depth, width, mask);
            square.push_back(layout.pairing == 2 ? pairNeighbours(lanes)
                                                 : lanes);
          }
          transpose(square);
          Memory toSquare = toLine + depth / layout.pairing * layout.rowStride;
          for (auto [row, lanes] : llvm::enumerate(square))
            (toSquare + static_cast<int64_t>(row) * layout.rowStride)
                .store(lanes);
        };
        kernel.loopLanes(source.columns.size, width,
                         source.columns.multiple % width == 0, copy);
      });
}

/// The size of the elements in memory that `value` is a view or a cast of.
static int64_t findStoredBytes(Value value) {
  Operation *op = value.getDefiningOp();
  return op && op->getNumOperands() > 0
             ? findStoredBytes(op->getOperand(0))
             : train::typeOf(value).getElementBytes();
}

Lookahead::Lookahead(const Kernel &kernel, const Window &wanted, Lanes shares)
    : kernel(kernel),
      window(wanted.isContiguous() ? wanted : wanted.transposed()),
      line(abi::kAlignment / findStoredBytes(wanted.tensor)) {
  // A row that may start inside a line reaches into one more.
  ArrayRef<Dim> shape = train::typeOf(window.tensor).getShape();
  bool isAligned = isMultiple(shape.end()[window.isTransposed ? -2 : -1], line);
  across = ceilDiv(window.columns.size, line) + (isAligned ? 0 : 1);
  lines = window.rows.size * across;
  each = ceilDiv(lines, max(shares, 1));
}

void Lookahead::prefetch(Lanes share) const {
  kernel.loop(share * each, min((share + 1) * each, lines), 1, [&](Lanes i) {
    ElementEmitter(kernel, line)
        .prefetch(window.tensor, window.locate(i / across, i % across * line));
  });
}

} // namespace cogway::codegen
