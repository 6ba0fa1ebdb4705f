// Products of a warp's registers and tiles in shared memory.

#ifndef COGWAY_LIB_CODEGEN_CUDA_TENSORCORES_H
#define COGWAY_LIB_CODEGEN_CUDA_TENSORCORES_H

#include "lib/CodeGen/CUDA/Instructions.h"

namespace cogway::codegen {

/// A warp holds a matrix of sums in *strips* of 16 rows. Each thread has every
/// eighth row, and of that row two neighbouring columns in every eight: a list
/// with one vector for each row. Four neighbouring threads share their rows.
///
/// An `f32` product is three `tf32` ones, on the high and low halves of the
/// operands' digits, which is nearly as exact as `f32` itself.
class TensorCores {
public:
  static constexpr int64_t kStripRows = 16, kThreadsPerRow = 4;
  /// Tiles, and the products' results, are multiples of this each way.
  static constexpr int64_t kUnit = 16;

  /// A tile's rows have `width` elements of type `element`.
  TensorCores(const Kernel &kernel, mlir::Type element, int64_t width);

  /// The distance between a tile's rows. One chunk of padding spreads any eight
  /// of them over all banks.
  int64_t getPitch() const { return width + chunk; }
  /// Elements in a chunk.
  int64_t getChunk() const { return chunk; }

  /// Which row of the warp's the thread has at `index` of a list, as an `i32`.
  Lanes getRow(int64_t index) const;
  /// The first column that the thread has, and all that it has below `count`.
  Lanes getFirstColumn() const;
  Lanes getColumns(int64_t count) const;

  /// Strips of a tile as a left operand. Without `words`, each product loads
  /// them again.
  struct Operand {
    Memory start;
    int64_t strips = 0;
    llvm::SmallVector<LanesList> words;
  };
  /// Loads `words`.
  void hold(Operand &operand) const;

  /// `lhs` times the transpose of the `rows` rows at `rhs`.
  LanesList multiplyTransposed(const Operand &lhs, Memory rhs,
                               int64_t rows) const;
  /// `sums` plus `weights` times the rows at `rhs`.
  LanesList addWeighted(llvm::ArrayRef<Lanes> sums,
                        llvm::ArrayRef<Lanes> weights, Memory rhs) const;

private:
  /// A list of rows, with each vector taken apart.
  using Sums = llvm::SmallVector<LanesList>;

  LanesList loadStrip(const Operand &operand, int64_t strip,
                      int64_t column) const;
  LanesList takeWeights(llvm::ArrayRef<Lanes> weights, int64_t strip,
                        int64_t column) const;
  LanesList loadColumns(Memory corner) const;
  void multiply(llvm::ArrayRef<LanesList> lhs, llvm::ArrayRef<Lanes> rhs,
                int64_t column, Sums &sums) const;

  const Kernel &kernel;
  mlir::Type element;
  int64_t width, chunk;
  /// The thread's number in its warp.
  Lanes lane;
};

} // namespace cogway::codegen

#endif // COGWAY_LIB_CODEGEN_CUDA_TENSORCORES_H
