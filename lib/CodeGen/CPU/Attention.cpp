// The loops of attention on a CPU. A workgroup takes one head of one example,
// and runs panels of queries across blocks of its keys.
//
// Scores are held transposed, a key to a row and a query to a lane. The softmax
// then needs no reduction across lanes, and the same buffer serves as the left
// operand of every product that follows.

#include "lib/CodeGen/AttentionSkeleton.h"
#include "lib/CodeGen/CPU/Packing.h"

#include <limits>

using namespace mlir;
using namespace cogway::train;

namespace cogway::codegen {
namespace {

/// What the forward and backward kernels share.
class Attention : protected AttentionSkeleton {
protected:
  Attention(CPUKernel &kernel, const AttentionSpec &spec)
      : AttentionSkeleton(kernel, spec), kernel(kernel),
        scoreTile(kernel.getTile(kernel.getBuilder().getF32Type(), 1)),
        headTile(
            kernel.getTile(kernel.getBuilder().getF32Type(), spec.headSize)),
        panel(scoreTile.columns), blockKeys(22 * scoreTile.rows),
        padded(roundUp(spec.headSize, headTile.columns)),
        // An odd number of cache lines spreads a column over all cache sets.
        pitch((ceilDiv(padded, 16) | 1) * 16),
        mostKeys(getLongest(spec.keySegments).getBound()),
        keys(allocateRows(mostKeys)), values(allocateRows(mostKeys)),
        queryPanel(allocatePanel(padded)), scores(allocatePanel(blockKeys)),
        biases(allocateDiagonals()) {}

  Memory allocateRows(int64_t rows) { return kernel.allocate(rows * pitch); }
  Memory allocatePanel(int64_t rows) { return kernel.allocate(rows * panel); }

  /// An element for each difference between a query's position and a key's, so
  /// that a row of scores finds its own side by side. Null without a bias.
  Memory allocateDiagonals() {
    int64_t mostQueries = getLongest(spec.querySegments).getBound();
    return spec.bias ? kernel.allocate(mostKeys + mostQueries + 2 * panel)
                     : Memory();
  }

  Memory locateDiagonals(Memory diagonals, const Span &block, Lanes key) const {
    return diagonals + (queries.start - queryRows.start + keyRows.size -
                        (block.start + key));
  }

  /// Runs `work` on `width` of the example's diagonals at a time, with how far
  /// their keys lie before their queries.
  void forEachDiagonal(int64_t width, int64_t extra,
                       function_ref<void(Lanes, Lanes)> work) const {
    Lanes end = keyRows.size + queryRows.size + extra;
    kernel.loop(kernel.size(0), end, width, [&](Lanes index) {
      Lanes distance =
          (index - queryRows.size).convert(kernel.getBuilder().getI32Type());
      work(index, width > 1 ? distance + kernel.laneNumbers(width) : distance);
    });
  }

  /// Runs `work` for each of `each` heads or groups of each example.
  void forEachExample(int64_t each, function_ref<void(Lanes)> work) {
    kernel.forWorkgroup({kernel.size(getExamples()) * each}, [&](Lanes id) {
      example = id / each;
      queryRows = findSegment(spec.querySegments, example);
      keyRows = findSegment(spec.keySegments, example);
      keyRows.size = min(keyRows.size, mostKeys);
      work(id % each);
    });
  }

  Window getHead(Value matrix, const Span &rows, Lanes head) const {
    return {matrix,
            {},
            rows,
            {head * spec.headSize, kernel.size(spec.headSize), spec.headSize}};
  }

  void packRows(Value matrix, const Span &rows, Lanes head, Memory to) const {
    packAlongRows(kernel, getHead(matrix, rows, head),
                  rowMajor(headTile.columns, pitch), to);
  }

  void packKeysAndValues(Lanes group) const {
    packRows(spec.key, keyRows, group, keys);
    packRows(spec.value, keyRows, group, values);
  }

  /// A channel to a row and a query to a lane.
  void packPanel(Value matrix, Lanes head, Memory to) const {
    packAlongColumns(kernel, getHead(matrix, queries, head).transposed(),
                     {panel, panel, panel, 0}, to);
  }

  /// Runs `work` with `queries` and the per-lane values set up for each panel.
  void forEachPanel(Lanes head, function_ref<void()> work) {
    if (spec.bias)
      forEachDiagonal(kernel.getRegisterLanes(), panel,
                      [&](Lanes index, Lanes distances) {
                        (biases + index).store(loadBias(head, distances));
                      });
    kernel.loop(kernel.size(0), queryRows.size, panel, [&](Lanes first) {
      Type i32 = kernel.getBuilder().getI32Type();
      queries = {queryRows.start + first, min(queryRows.size - first, panel)};
      queryMask = kernel.firstLanes(queries.size, panel);
      positions = first.convert(i32) + kernel.laneNumbers(panel);
      keysSeen =
          spec.causal ? min(keyRows.size, first + queries.size) : keyRows.size;
      headKeys = findHeadKeys({kernel, panel, queryMask}, alongQueries(), head);
      packPanel(spec.query, head, queryPanel);
      work();
    });
  }

  Index alongQueries() const { return {queries.start, Index::Kind::From}; }

  /// The keys of a block, counted from the start of the example.
  Span getBlock(Lanes first) const {
    return {first, min(keysSeen - first, blockKeys)};
  }

  /// `to[key][query]` is the product of a row of `rows` and a lane of `lanes`.
  void multiplyIntoPanel(Memory rows, const Span &block, Memory lanes,
                         Memory to) const {
    kernel.loop(kernel.size(0), block.size, scoreTile.rows, [&](Lanes key) {
      kernel.multiply(scoreTile,
                      {rows + (block.start + key) * pitch, lanes,
                       to + key * panel, kernel.size(pitch), 1, panel, panel,
                       block.size - key, kernel.size(spec.headSize), never()});
    });
  }

  /// Adds to each of `count` rows of `to` a weighted sum of `depth` of `rows`.
  void addWeighted(Memory weights, int64_t rowStride, int64_t depthStride,
                   Lanes count, Memory rows, Lanes depth, Memory to) const {
    kernel.loop(kernel.size(0), count, headTile.rows, [&](Lanes row) {
      kernel.loop(kernel.size(0), kernel.size(padded), headTile.columns,
                  [&](Lanes column) {
                    kernel.multiply(
                        headTile, {weights + row * rowStride, rows + column,
                                   to + (row * pitch + column),
                                   kernel.size(rowStride), depthStride, pitch,
                                   pitch, count - row, depth, never().like(1)});
                  });
    });
  }

  /// `to[query] += weights[key][query] * rows[key]`.
  void addToQueries(Memory weights, const Span &block, Memory rows,
                    Memory to) const {
    addWeighted(weights, 1, panel, queries.size, rows + block.start * pitch,
                block.size, to);
  }

  /// `to[key] += weights[key][query] * rows[query]`.
  void addToKeys(Memory weights, const Span &block, Memory rows,
                 Memory to) const {
    addWeighted(weights, panel, 1, block.size, rows, queries.size,
                to + block.start * pitch);
  }

  Lanes loadScores(const Span &block, Lanes key) const {
    Lanes bias =
        biases ? locateDiagonals(biases, block, key).load(panel) : Lanes();
    Lanes isSeen = isInPast(toPosition(block, key), positions);
    if (spec.keyMask)
      isSeen = maskKeys(isSeen, keyRows.start + block.start + key);
    return toScores((scores + key * panel).load(panel), isSeen, bias);
  }

  Lanes findKept(const Span &block, Lanes key) const {
    return AttentionSkeleton::findKept(headKeys, toPosition(block, key));
  }

  /// Runs `work` on each vector of the first `count` rows of `rows`.
  void forEachVector(Memory rows, Lanes count,
                     function_ref<void(Lanes, Memory)> work) const {
    kernel.loop(kernel.size(0), count, 1, [&](Lanes row) {
      for (int64_t column = 0; column < padded; column += headTile.columns)
        work(row, rows + row * pitch + column);
    });
  }

  void clear(Memory rows, Lanes count) const {
    forEachVector(rows, count, [&](Lanes, Memory vector) {
      vector.store(kernel.number(0).splat(headTile.columns));
    });
  }

  /// Writes `from` to one head of `result`, each row times its factor if any.
  void storeRows(Value result, const Span &rows, Lanes head, Memory from,
                 Memory factors = {}) const {
    int64_t width = headTile.columns;
    kernel.loop(kernel.size(0), rows.size, 1, [&](Lanes row) {
      kernel.loopLanes(
          kernel.size(spec.headSize), width, padded == spec.headSize,
          [&](Lanes column, Lanes mask) {
            Lanes lanes = (from + (row * pitch + column)).load(width);
            if (factors)
              lanes = lanes * (factors + row).load();
            storeChannels(result, rows.start + row, head, column, lanes, mask);
          });
    });
  }

  CPUKernel &kernel;
  Tile scoreTile, headTile;
  /// Queries in a panel and keys in a block.
  int64_t panel, blockKeys;
  /// The head size in whole tiles, and the distance between packed rows.
  int64_t padded, pitch;
  int64_t mostKeys;
  Memory keys, values, queryPanel, scores, biases;

  /// The example's number and its rows.
  Lanes example;
  Span queryRows, keyRows;
  /// The panel's rows, and how many keys its last query sees.
  Span queries;
  Lanes keysSeen, queryMask;

private:
  Lanes never() const {
    return Lanes::constant(kernel.getBuilder(), kernel.getBuilder().getI1Type(),
                           0);
  }

  Lanes toPosition(const Span &block, Lanes key) const {
    return (block.start + key).convert(positions.getElement());
  }

  Lanes positions, headKeys;
};

class Forward : Attention {
public:
  Forward(CPUKernel &kernel, AttentionOp op)
      : Attention(kernel, op.getSpec()), output(op.getOutput()),
        logSum(op.getLogSum()), sums(allocateRows(panel)),
        factors(allocatePanel(1)) {}

  void emit() {
    forEachExample(spec.heads, [&](Lanes head) {
      packKeysAndValues(head / (spec.heads / spec.groups));
      forEachPanel(head, [&] { emitPanel(head); });
    });
  }

private:
  void emitPanel(Lanes head) const {
    clear(sums, queries.size);
    LanesList state = kernel.loop(
        kernel.size(0), keysSeen, blockKeys,
        {getLowestTop().splat(panel), kernel.number(0).splat(panel)},
        [&](Lanes first, ArrayRef<Lanes> carried) {
          return emitBlock(getBlock(first), carried[0], carried[1]);
        });
    Lanes top = state[0], total = state[1];
    factors.store(getNormalizer(total));
    storeRows(output, queries, head, sums, factors);
    storeLogSum(logSum, alongQueries(), head, getLogSum(top, total), queryMask);
  }

  /// One step of the online softmax, from and to each query's highest score and
  /// total weight.
  LanesList emitBlock(const Span &block, Lanes oldTop, Lanes oldTotal) const {
    multiplyIntoPanel(keys, block, queryPanel, scores);
    auto overKeys = [&](Lanes initial, function_ref<Lanes(Lanes, Lanes)> work) {
      return kernel.loop(kernel.size(0), block.size, 1, initial,
                         [&](Lanes key, ArrayRef<Lanes> carried) {
                           return LanesList{work(key, carried[0])};
                         })[0];
    };
    Lanes none = kernel.number(-std::numeric_limits<double>::infinity());
    Lanes top = raiseTop(
        oldTop, overKeys(none.splat(panel), [&](Lanes key, Lanes highest) {
          Lanes score = loadScores(block, key);
          (scores + key * panel).store(score);
          return max(highest, score);
        }));
    Lanes correction = getCorrection(oldTop, top);
    Lanes total = overKeys(oldTotal * correction, [&](Lanes key, Lanes sum) {
      Memory row = scores + key * panel;
      Lanes weight = weigh(row.load(panel), top);
      row.store(dropout(weight, findKept(block, key)));
      return sum + weight;
    });
    kernel.when(block.start > 0, [&] {
      factors.store(correction);
      forEachVector(sums, queries.size, [&](Lanes query, Memory vector) {
        vector.store(vector.load(headTile.columns) * (factors + query).load());
      });
    });
    addToQueries(scores, block, values, sums);
    return {top, total};
  }

  Value output, logSum;
  Memory sums, factors;
};

/// A workgroup takes all heads of a group, so that it alone adds to their keys'
/// gradients, in a fixed order.
class Backward : Attention {
public:
  Backward(CPUKernel &kernel, AttentionGradOp op)
      : Attention(kernel, op.getSpec()), op(op), dKeys(allocateRows(mostKeys)),
        dValues(allocateRows(mostKeys)), dQueries(allocateRows(panel)),
        queryCopy(allocateRows(panel)), dOutputCopy(allocateRows(panel)),
        outputPanel(allocatePanel(padded)), dOutputPanel(allocatePanel(padded)),
        dScores(allocatePanel(blockKeys)),
        dBiases(op.getBiasGrad() ? allocateDiagonals() : Memory()) {}

  void emit() {
    int64_t sharing = spec.heads / spec.groups;
    forEachExample(spec.groups, [&](Lanes group) {
      packKeysAndValues(group);
      clear(dKeys, keyRows.size);
      clear(dValues, keyRows.size);
      kernel.loop(kernel.size(0), kernel.size(sharing), 1, [&](Lanes member) {
        Lanes head = group * sharing + member;
        if (dBiases)
          forEachDiagonal(panel, panel, [&](Lanes index, Lanes) {
            (dBiases + index).store(kernel.number(0).splat(panel));
          });
        forEachPanel(head, [&] { emitPanel(head); });
        if (dBiases)
          storeBiasGradient(head);
      });
      storeRows(op.getKeyGrad(), keyRows, group, dKeys);
      storeRows(op.getValueGrad(), keyRows, group, dValues);
    });
  }

private:
  void storeBiasGradient(Lanes head) {
    Memory sums = locateBiasGradient(op.getBiasGrad(), example, head);
    kernel.loop(kernel.size(0), kernel.size(spec.biasWidth), 1,
                [&](Lanes entry) { (sums + entry).store(kernel.number(0)); });
    forEachDiagonal(1, 0, [&](Lanes index, Lanes distance) {
      Memory sum = sums + findBiasEntry(distance);
      sum.store(sum.load() + (dBiases + index).load());
    });
  }

  void emitPanel(Lanes head) {
    packRows(spec.query, queries, head, queryCopy);
    packRows(op.getOutputGrad(), queries, head, dOutputCopy);
    packPanel(op.getOutputGrad(), head, dOutputPanel);
    packPanel(op.getOutput(), head, outputPanel);
    // Under the probabilities, the mean of their gradients.
    Lanes expected = kernel.loop(
        kernel.size(0), kernel.size(spec.headSize), 1,
        kernel.number(0).splat(panel), [&](Lanes channel, ArrayRef<Lanes> sum) {
          return LanesList{fma((outputPanel + channel * panel).load(panel),
                               (dOutputPanel + channel * panel).load(panel),
                               sum[0])};
        })[0];
    Lanes top =
        toTop(ElementEmitter(kernel, panel, queryMask)
                  .emitVector(op.getLogSum(), {Index{head}, alongQueries()}));

    clear(dQueries, queries.size);
    kernel.loop(kernel.size(0), keysSeen, blockKeys, [&](Lanes first) {
      Span block = getBlock(first);
      multiplyIntoPanel(keys, block, queryPanel, scores);
      multiplyIntoPanel(values, block, dOutputPanel, dScores);
      kernel.loop(kernel.size(0), block.size, 1, [&](Lanes key) {
        Memory row = dScores + key * panel;
        auto [weights, dBias, dProducts] =
            differentiate(loadScores(block, key), top, row.load(panel),
                          expected, findKept(block, key));
        row.store(dProducts);
        (scores + key * panel).store(weights);
        if (dBiases) {
          Memory sums = locateDiagonals(dBiases, block, key);
          sums.store(sums.load(panel) + select(queryMask, dBias, 0));
        }
      });
      addToKeys(scores, block, dOutputCopy, dValues);
      addToKeys(dScores, block, queryCopy, dKeys);
      addToQueries(dScores, block, keys, dQueries);
    });
    storeRows(op.getQueryGrad(), queries, head, dQueries);
  }

  AttentionGradOp op;
  Memory dKeys, dValues, dQueries, queryCopy, dOutputCopy;
  Memory outputPanel, dOutputPanel, dScores, dBiases;
};

} // namespace

void emitAttention(CPUKernel &kernel, AttentionOp op) {
  Forward(kernel, op).emit();
}

void emitAttentionGrad(CPUKernel &kernel, AttentionGradOp op) {
  Backward(kernel, op).emit();
}

} // namespace cogway::codegen
