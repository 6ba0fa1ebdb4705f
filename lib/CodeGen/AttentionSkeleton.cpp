// The attention skeleton. A workgroup takes one head of one example, and runs
// panels of queries across blocks of its keys.
//
// Scores are held transposed, a key to a row and a query to a lane. The softmax
// then needs no reduction across lanes, and the same buffer serves as the left
// operand of every product that follows.

#include "dialects/Train/Random.h"
#include "lib/CodeGen/Packing.h"
#include "lib/CodeGen/Skeletons.h"
#include "lib/CodeGen/Target.h"

#include <limits>

using namespace mlir;
using namespace cogway::train;

namespace cogway::codegen {
namespace {

/// What the forward and backward kernels share.
class Attention {
protected:
  Attention(Kernel &kernel, const AttentionSpec &spec)
      : kernel(kernel), target(kernel.getTarget()), spec(spec),
        scoreTile(target.getTile(kernel.getBuilder().getF32Type(), 1)),
        headTile(
            target.getTile(kernel.getBuilder().getF32Type(), spec.headSize)),
        panel(scoreTile.columns), blockKeys(22 * scoreTile.rows),
        padded(roundUp(spec.headSize, headTile.columns)),
        // An odd number of cache lines spreads a column over all cache sets.
        pitch((ceilDiv(padded, 16) | 1) * 16),
        mostKeys(cast<SegmentsType>(spec.keySegments.getType())
                     .getLongest()
                     .getBound()),
        keys(allocateRows(mostKeys)), values(allocateRows(mostKeys)),
        queryPanel(allocatePanel(padded)), scores(allocatePanel(blockKeys)) {}

  Memory allocateRows(int64_t rows) { return kernel.allocate(rows * pitch); }
  Memory allocatePanel(int64_t rows) { return kernel.allocate(rows * panel); }

  /// Runs `work` for each of `each` heads or groups of each example.
  void forEachExample(int64_t each, function_ref<void(Lanes)> work) {
    Lanes examples = kernel.size(
        cast<SegmentsType>(spec.querySegments.getType()).getCount());
    kernel.forWorkgroup(examples * each, [&](Lanes id) {
      queryRows = findSegment(spec.querySegments, id / each);
      keyRows = findSegment(spec.keySegments, id / each);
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
    kernel.loop(kernel.size(0), queryRows.size, panel, [&](Lanes first) {
      Type i32 = kernel.getBuilder().getI32Type();
      queries = {queryRows.start + first, min(queryRows.size - first, panel)};
      queryMask = kernel.firstLanes(queries.size, panel);
      positions = first.convert(i32) + kernel.laneNumbers(panel);
      keysSeen =
          spec.causal ? min(keyRows.size, first + queries.size) : keyRows.size;
      if (spec.rowKeys) {
        Lanes rowKeys = ElementEmitter(kernel, panel, queryMask)
                            .emitVector(spec.rowKeys, {alongQueries()});
        headKeys = hash(hash(rowKeys, kernel.getScalar(spec.stream)),
                        head.convert(i32));
      }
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
      target.multiply(kernel, scoreTile,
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
                    target.multiply(kernel, headTile,
                                    {weights + row * rowStride, rows + column,
                                     to + (row * pitch + column),
                                     kernel.size(rowStride), depthStride, pitch,
                                     pitch, count - row, depth,
                                     never().like(1)});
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

  /// The scaled scores of a key, or minus infinity for queries before it.
  Lanes loadScores(const Span &block, Lanes key) const {
    Lanes scaled = (scores + key * panel).load(panel) * spec.scale;
    if (!spec.causal)
      return scaled;
    return select(toPosition(block, key) > positions,
                  -std::numeric_limits<double>::infinity(), scaled);
  }

  /// Null without dropout.
  Lanes findKept(const Span &block, Lanes key) const {
    if (!spec.rowKeys)
      return {};
    return isKept(hash(headKeys, toPosition(block, key)), spec.rate);
  }

  Lanes dropout(Lanes x, Lanes kept) const {
    return kept ? drop(x, kept, spec.rate) : x;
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
    Window window = getHead(result, rows, head);
    if (auto concat = dyn_cast<ConcatOp>(*result.user_begin())) {
      for (Value piece : concat.getInputs().take_front(
               result.use_begin()->getOperandNumber()))
        window.columns.start =
            window.columns.start + kernel.size(typeOf(piece).getShape().back());
      result = concat;
    }
    kernel.loop(kernel.size(0), rows.size, 1, [&](Lanes row) {
      kernel.loopLanes(
          window.columns.size, width, padded == spec.headSize,
          [&](Lanes column, Lanes mask) {
            Lanes lanes = (from + (row * pitch + column)).load(width);
            if (factors)
              lanes = lanes * (factors + row).load();
            ElementEmitter(kernel, width, mask)
                .store(findResult(result), window.locate(row, column),
                       roundFor(result, lanes));
          });
    });
  }

  size_t findResult(Value value) const {
    ValueRange results = kernel.getResults();
    return llvm::find(results, value) - results.begin();
  }

  Kernel &kernel;
  const Target &target;
  AttentionSpec spec;
  Tile scoreTile, headTile;
  /// Queries in a panel and keys in a block.
  int64_t panel, blockKeys;
  /// The head size in whole tiles, and the distance between packed rows.
  int64_t padded, pitch;
  int64_t mostKeys;
  Memory keys, values, queryPanel, scores;

  /// The example's rows.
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

  Span findSegment(Value segments, Lanes example) const {
    auto offset = [&](Lanes index) {
      return ElementEmitter(kernel, 1)
          .emit(segments, {Index{index}})
          .convert(index.getElement());
    };
    Lanes start = offset(example);
    return {start, offset(example + 1) - start};
  }

  Lanes positions, headKeys;
};

class Forward : Attention {
public:
  Forward(Kernel &kernel, AttentionOp op)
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
    Lanes lowest = kernel.number(std::numeric_limits<float>::lowest());
    LanesList state =
        kernel.loop(kernel.size(0), keysSeen, blockKeys,
                    {lowest.splat(panel), kernel.number(0).splat(panel)},
                    [&](Lanes first, ArrayRef<Lanes> carried) {
                      return emitBlock(getBlock(first), carried[0], carried[1]);
                    });
    Lanes top = state[0], total = state[1];
    Lanes isEmpty = equal(total, 0);
    factors.store(select(isEmpty, 0, 1 / total));
    storeRows(output, queries, head, sums, factors);
    ElementEmitter(kernel, panel, queryMask)
        .store(findResult(logSum), {Index{head}, alongQueries()},
               select(isEmpty, 0, top + log(total)));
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
    Lanes top = overKeys(oldTop, [&](Lanes key, Lanes highest) {
      Lanes score = loadScores(block, key);
      (scores + key * panel).store(score);
      return max(highest, score);
    });
    Lanes correction = exp(oldTop - top);
    Lanes total = overKeys(oldTotal * correction, [&](Lanes key, Lanes sum) {
      Memory row = scores + key * panel;
      Lanes weight = exp(row.load(panel) - top);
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
  Backward(Kernel &kernel, AttentionGradOp op)
      : Attention(kernel, op.getSpec()), op(op), dKeys(allocateRows(mostKeys)),
        dValues(allocateRows(mostKeys)), dQueries(allocateRows(panel)),
        queryCopy(allocateRows(panel)), dOutputCopy(allocateRows(panel)),
        outputPanel(allocatePanel(padded)), dOutputPanel(allocatePanel(padded)),
        dScores(allocatePanel(blockKeys)) {}

  void emit() {
    int64_t sharing = spec.heads / spec.groups;
    forEachExample(spec.groups, [&](Lanes group) {
      packKeysAndValues(group);
      clear(dKeys, keyRows.size);
      clear(dValues, keyRows.size);
      kernel.loop(kernel.size(0), kernel.size(sharing), 1, [&](Lanes member) {
        Lanes head = group * sharing + member;
        forEachPanel(head, [&] { emitPanel(head); });
      });
      storeRows(op.getKeyGrad(), keyRows, group, dKeys);
      storeRows(op.getValueGrad(), keyRows, group, dValues);
    });
  }

private:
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
    Lanes logSum =
        ElementEmitter(kernel, panel, queryMask)
            .emitVector(op.getLogSum(), {Index{head}, alongQueries()});

    clear(dQueries, queries.size);
    kernel.loop(kernel.size(0), keysSeen, blockKeys, [&](Lanes first) {
      Span block = getBlock(first);
      multiplyIntoPanel(keys, block, queryPanel, scores);
      multiplyIntoPanel(values, block, dOutputPanel, dScores);
      kernel.loop(kernel.size(0), block.size, 1, [&](Lanes key) {
        Lanes p = exp(loadScores(block, key) - logSum);
        Lanes kept = findKept(block, key);
        Memory row = dScores + key * panel;
        row.store(p * (dropout(row.load(panel), kept) - expected) * spec.scale);
        (scores + key * panel).store(dropout(p, kept));
      });
      addToKeys(scores, block, dOutputCopy, dValues);
      addToKeys(dScores, block, queryCopy, dKeys);
      addToQueries(dScores, block, keys, dQueries);
    });
    storeRows(op.getQueryGrad(), queries, head, dQueries);
  }

  AttentionGradOp op;
  Memory dKeys, dValues, dQueries, queryCopy, dOutputCopy;
  Memory outputPanel, dOutputPanel, dScores;
};

} // namespace

void emitAttention(Kernel &kernel, AttentionOp op) {
  Forward(kernel, op).emit();
}

void emitAttentionGrad(Kernel &kernel, AttentionGradOp op) {
  Backward(kernel, op).emit();
}

} // namespace cogway::codegen
