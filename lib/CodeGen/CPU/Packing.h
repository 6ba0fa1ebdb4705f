// Copies blocks of a matrix into the layouts that the tile multiply reads.
// Casts and views of the matrix are computed on the way, so they cost no extra
// pass.

#ifndef COGWAY_LIB_CODEGEN_CPU_PACKING_H
#define COGWAY_LIB_CODEGEN_CPU_PACKING_H

#include "lib/CodeGen/CPU/CPUKernel.h"
#include "lib/CodeGen/ElementEmitter.h"

namespace cogway::codegen {

/// A block of the last two dimensions of a tensor. Vectors run along its rows.
struct Window {
  mlir::Value tensor;
  Indices batch;
  Span rows, columns;
  /// Whether the window's rows are the tensor's columns.
  bool isTransposed = false;
  /// So many columns past its end exist too, and may stand in for padding.
  int64_t spare = 0;

  Window transposed() const {
    return {tensor, batch, columns, rows, !isTransposed};
  }
  /// Whether a row is consecutive in memory.
  bool isContiguous() const;
  /// The indices of a vector that starts at that place in the window.
  Indices locate(Lanes row, Lanes column) const;
};

/// Panels of `step` columns, each row of them stored `width` wide and padded
/// with zeros. Strides count the destination's elements.
struct PanelLayout {
  int64_t width, step, rowStride, panelStride;
  /// How many consecutive rows share each 32-bit word; see `Tile`.
  int64_t pairing = 1;
};

/// Rows of `stride` elements, copied `width` at a time.
inline PanelLayout rowMajor(int64_t width, int64_t stride) {
  return {width, width, stride, width};
}

/// Reads along the window's rows.
void packAlongRows(const Kernel &kernel, const Window &window,
                   const PanelLayout &layout, Memory to);

/// Gives the same result by reading down the window's columns and transposing
/// in registers, except that the padding repeats the last column. Each panel
/// needs room for a multiple of the register's lanes in rows of words.
void packAlongColumns(const CPUKernel &kernel, const Window &window,
                      const PanelLayout &layout, Memory to);

/// Two rows of `bf16` values as one row of words, and one row as half as many.
Lanes pairRows(Lanes even, Lanes odd);
Lanes pairNeighbours(Lanes values);
/// The values in each word.
LanesList unpair(Lanes words, int64_t pairing);

/// Asks for a window's memory in equal shares.
class Lookahead {
public:
  Lookahead(const Kernel &kernel, const Window &wanted, Lanes shares);
  void prefetch(Lanes share) const;

private:
  const Kernel &kernel;
  Window window;
  /// Elements in a cache line.
  int64_t line;
  /// Lines in a row, in the window and in a share.
  Lanes across, lines, each;
};

} // namespace cogway::codegen

#endif // COGWAY_LIB_CODEGEN_CPU_PACKING_H
