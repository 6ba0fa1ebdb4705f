// Cuts the result of a matrix product into a block for each workgroup. The cut
// follows the real sizes and the number of workers.

#ifndef COGWAY_LIB_CODEGEN_CPU_BLOCKING_H
#define COGWAY_LIB_CODEGEN_CPU_BLOCKING_H

#include "lib/CodeGen/CPU/CPUKernel.h"
#include "lib/CodeGen/ElementEmitter.h"

namespace cogway::codegen {

class Blocking {
public:
  struct Block {
    /// Which matrix of the batch.
    Lanes matrix;
    Span rows, columns;
  };

  /// The limits are multiples of the tile's sides.
  Blocking(const CPUKernel &kernel, const Tile &tile, llvm::ArrayRef<Dim> shape,
           int64_t mostRows, int64_t mostColumns);

  Lanes getCount() const { return blocks + (kPieces - 1) * cutBlocks; }
  Block locate(Lanes workgroup) const;

private:
  /// The last blocks are cut into a half and two quarters, so that workers of
  /// unequal speed still finish together.
  static constexpr int64_t kPieces = 3;

  void chooseWidth(Lanes matrices, int64_t mostRows, int64_t mostColumns);
  void chooseHeight(Lanes strips, int64_t mostRows);

  const CPUKernel &kernel;
  Tile tile;
  Dim n;
  Lanes rows, columns;
  Lanes height, width, rowBlocks, columnBlocks, blocks, cutBlocks;
};

} // namespace cogway::codegen

#endif // COGWAY_LIB_CODEGEN_CPU_BLOCKING_H
