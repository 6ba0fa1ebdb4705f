// What the stages of attention on a GPU share. A block keeps a *panel* of one
// example's rows, queries or keys, and sweeps the other side past it in tiles.
// Each warp owns some strips of the panel, so nothing is ever added across
// warps or blocks, and every run gives the same bits.

#ifndef COGWAY_LIB_CODEGEN_CUDA_SWEEP_H
#define COGWAY_LIB_CODEGEN_CUDA_SWEEP_H

#include "lib/CodeGen/AttentionSkeleton.h"
#include "lib/CodeGen/CUDA/CUDAKernel.h"
#include "lib/CodeGen/CUDA/TensorCores.h"

namespace cogway::codegen {

/// What a stage asks of registers and shared memory.
struct SweepWork {
  mlir::Type element;
  int64_t headSize;
  /// The most rows of the panel's side in an example.
  int64_t longest;
  /// Matrices in the panel, each of which gives a matrix of scores.
  int64_t operands;
  /// Matrices of sums.
  int64_t results;
  bool drops;
  /// The `Grid::residents` that it runs best with.
  int64_t residents;
};

struct SweepShape {
  /// The largest head for which some shape fits.
  static constexpr int64_t kMostHeadSize = 256;
  explicit SweepShape(const SweepWork &work);

  int64_t getPanelRows() const {
    return warps * strips * TensorCores::kStripRows;
  }

  /// A head's sums may be cut into `slices` of `channels`, for a block each.
  /// Together they are its padded size.
  int64_t slices, channels;
  int64_t warps = 0, strips = 0;
  /// The rows of a tile, and those that one step takes.
  int64_t tileRows = 0, stepRows = 0;
  /// Whether the panel stays in registers.
  bool holds = false;
  int64_t residents = 1;
};

class Sweep : protected AttentionSkeleton {
public:
  /// The words that the backward pass keeps for each head of each query: its
  /// top, its expected gradient, its head key, and padding.
  static constexpr int64_t kRecordWords = cuda::kChunkBytes / 4;

protected:
  enum class Side : uint8_t { Queries, Keys };

  /// `panelSide` says what the panel holds, of each of `operands`.
  Sweep(CUDAKernel &kernel, const train::AttentionSpec &spec, Side panelSide,
        llvm::ArrayRef<mlir::Value> operands, int64_t results,
        mlir::Type element, int64_t residents);

  /// Ends the function. `work` gets the head, or for keys the group, once the
  /// panel is on its way to shared memory.
  void forEachPanel(llvm::function_ref<void(Lanes)> work);

  struct Step {
    /// The position of its first row.
    Lanes first;
    /// Those rows of each swept matrix, and their records.
    std::array<Memory, 2> tiles;
    Memory records;
  };
  /// Runs `work` for the rows of one head of `matrices` that this warp sees.
  /// One tile arrives while the one before is used. `records` may be null.
  LanesList sweep(
      std::array<mlir::Value, 2> matrices, Lanes head, Memory records,
      llvm::ArrayRef<Lanes> initial,
      llvm::function_ref<LanesList(const Step &, llvm::ArrayRef<Lanes>)> work);

  /// One of the panel's matrices times the transpose of the step's `tile`.
  LanesList multiply(size_t operand, Memory tile) const;
  /// The first of those products, as the scores of `head`.
  LanesList findScores(const Step &step, Lanes head) const;
  /// For one of the thread's rows, how far each key lies before its query.
  Lanes getDistances(const Step &step, int64_t row) const;
  LanesList addWeighted(llvm::ArrayRef<Lanes> sums,
                        llvm::ArrayRef<Lanes> weights, Memory tile) const;
  LanesList getZeroSums() const;
  Lanes getPositions(const Step &step) const;

  // The thread's rows of the panel, by their place in a list of sums.

  int64_t getRowCount() const { return 2 * shape.strips; }
  Lanes getPosition(int64_t row) const;
  /// Its row of the whole batch, or the example's last if it is past that.
  Lanes getBatchRow(int64_t row) const;
  /// Whether the row exists, and the block is the first of those that have it.
  Lanes ownsRow(int64_t row) const;
  /// Runs `store` in one of the threads that have the row, if it exists.
  void storeOnce(int64_t row, llvm::function_ref<void()> store) const;
  void storeSums(mlir::Value result, Lanes head,
                 llvm::ArrayRef<Lanes> sums) const;

  CUDAKernel &kernel;
  SweepShape shape;
  TensorCores cores;
  /// The example's rows on the side of the panel, and on the other.
  Span kept, swept;

private:
  Memory allocateRows(int64_t rows) const;
  void startTile(mlir::Value matrix, Lanes head, const Span &example,
                 Lanes first, int64_t rows, Memory to) const;
  void copyChunk(mlir::Value matrix, Lanes row, Lanes head, Lanes channel,
                 Lanes exists, Memory to) const;
  Lanes narrow(Lanes index) const;
  Lanes widen(Lanes position) const;

  Side panelSide;
  mlir::Type element;
  llvm::SmallVector<mlir::Value, 2> operands;
  llvm::SmallVector<TensorCores::Operand, 2> panel;
  Lanes thread;
  /// The first positions of the block and of the warp, and the block's first
  /// channel.
  Lanes panelFirst, warpFirst, firstChannel;
};

} // namespace cogway::codegen

#endif // COGWAY_LIB_CODEGEN_CUDA_SWEEP_H
