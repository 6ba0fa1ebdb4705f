// What attention's forward and backward kernels share on a CPU. A workgroup
// takes one head of one example, or a part of one, and runs panels of queries
// across blocks of its keys.
//
// Scores are held transposed, a key to a row and a query to a lane, so the
// softmax needs no reduction across lanes.

#ifndef COGWAY_LIB_CODEGEN_CPU_ATTENTIONTILES_H
#define COGWAY_LIB_CODEGEN_CPU_ATTENTIONTILES_H

#include "lib/CodeGen/AttentionSkeleton.h"
#include "lib/CodeGen/CPU/Packing.h"

namespace cogway::codegen {

class AttentionTiles : protected AttentionSkeleton {
protected:
  /// `others` are multiplied too, besides the query, the key and the value.
  AttentionTiles(CPUKernel &kernel, const train::AttentionSpec &spec,
                 llvm::ArrayRef<mlir::Value> others = {});

  /// Every `count`th panel or block, from number `first`.
  struct Share {
    Lanes first, count;
  };

  /// Rows of one head, packed for the two sides of a product. In `f32` the two
  /// forms are one.
  struct Packed {
    /// Words run along the channels, for scoring. Otherwise they run down the
    /// rows, for weighted sums.
    Memory across, down;
  };

  /// Rows of `f32` sums, a channel to a lane.
  Memory allocateRows(int64_t rows) { return kernel.allocate(rows * pitch); }
  Memory allocatePanel(int64_t rows) { return kernel.allocate(rows * panel); }
  Packed allocatePacked(int64_t rows, bool across, bool down);
  /// An element for each difference between a query's position and a key's, so
  /// that a row of scores finds its own side by side. Null without a bias.
  Memory allocateDiagonals();

  Memory locateDiagonals(Memory diagonals, const Span &block, Lanes key) const;
  /// Runs `work` on `width` of the example's diagonals at a time, with how far
  /// their keys lie before their queries.
  void forEachDiagonal(int64_t width, int64_t extra,
                       llvm::function_ref<void(Lanes, Lanes)> work) const;

  /// Runs `work` on `each` heads or groups of each example. All but the first
  /// `whole` of those are cut into `parts`.
  void forEachExample(int64_t each, Lanes whole, Lanes parts,
                      llvm::function_ref<void(Lanes, Share)> work);
  /// Runs `work` with `queries` and the per-lane values set up for each panel.
  void forEachPanel(Lanes head, Share share, llvm::function_ref<void()> work);
  /// Runs `work` on the starts of a share of the pieces of `size` below `end`.
  void forEachStart(Lanes end, int64_t size, Share share,
                    llvm::function_ref<void(Lanes)> work) const;
  /// The keys of a block, counted from the start of the example.
  Span getBlock(Lanes first) const {
    return {first, min(keysSeen - first, blockKeys)};
  }
  Index alongQueries() const { return {queries.start, Index::Kind::From}; }

  void pack(mlir::Value matrix, const Span &rows, Lanes head,
            const Packed &to) const;
  /// A word of channels to a row, and a query to a lane.
  void packPanel(mlir::Value matrix, Lanes head, Memory to) const;
  /// Asks for a row of each matrix that this worker will most likely pack next,
  /// and of this head's results, of which the first is like the queries. One
  /// call for each word of keys in each panel covers a head.
  void prefetchRows(const Span &block, Lanes key,
                    llvm::ArrayRef<mlir::Value> likeQueries,
                    llvm::ArrayRef<mlir::Value> results) const;

  /// `to[key][query]` is the product of a row of `rows` and a lane of `lanes`.
  void multiplyIntoPanel(const Packed &rows, const Span &block, Memory lanes,
                         Memory to) const;
  /// `to[query] += weights[key][query] * rows[key]`, from `storeDown`.
  void addToQueries(Memory weights, const Span &block, const Packed &rows,
                    Memory to) const;
  /// `to[key] += weights[key][query] * rows[query]`, from `storeAcross`.
  void addToKeys(Memory weights, const Span &block, const Packed &rows,
                 Memory to) const;

  /// The keys that share words with `first`. Past the block's end, its last is
  /// repeated, and meets a packed row of zeros.
  LanesList getPairedKeys(const Span &block, Lanes first) const;
  /// Stores the weights of those keys, with words that run down the keys.
  void storeDown(Memory to, Lanes first, llvm::ArrayRef<Lanes> weights) const;
  /// Stores those of one key, with words that run across the queries.
  void storeAcross(Memory to, Lanes key, Lanes weights) const;

  Lanes loadScores(const Span &block, Lanes key) const;
  Lanes findKept(const Span &block, Lanes key) const;

  /// Runs `work` on each vector of the first `count` rows of `rows`.
  void forEachVector(Memory rows, Lanes count,
                     llvm::function_ref<void(Lanes, Memory)> work) const;
  void clear(Memory rows, Lanes count) const;
  /// Writes `from` to one head of `result`, each row times its factor if any.
  void storeRows(mlir::Value result, const Span &rows, Lanes head, Memory from,
                 Memory factors = {}) const;

  CPUKernel &kernel;
  Tile scoreTile, headTile;
  int64_t pairing;
  /// Queries in a panel and keys in a block.
  int64_t panel, blockKeys;
  /// The head size in whole tiles, and the distance between rows of sums.
  int64_t padded, pitch;
  int64_t mostKeys;
  Memory queryPanel, scores, biases;

  /// The example's number and its rows.
  Lanes example;
  Span queryRows, keyRows;
  /// The panel's rows, and how many keys its last query sees.
  Span queries;
  Lanes keysSeen, queryMask;

private:
  Window getHead(mlir::Value matrix, const Span &rows, Lanes head) const;
  int64_t getAcrossPitch() const { return pairing == 1 ? pitch : padded / 2; }
  void multiply(const Tile &tile, TileProduct product, int64_t depth,
                Memory ahead, int64_t stride, int64_t words) const;
  void addWeighted(Memory weights, bool liesAcross, Lanes count, Memory rows,
                   Lanes depth, Memory to) const;
  Lanes round(Lanes weights) const;
  Lanes toPosition(const Span &block, Lanes key) const {
    return (block.start + key).convert(positions.getElement());
  }

  Lanes currentHead, positions, headKeys;
  /// Where the head starts that this worker will most likely take next.
  Lanes nextQueryRow, nextKeyRow, nextHead;
};

} // namespace cogway::codegen

#endif // COGWAY_LIB_CODEGEN_CPU_ATTENTIONTILES_H
