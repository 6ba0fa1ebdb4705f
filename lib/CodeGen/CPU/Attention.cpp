// Attention's forward and backward kernels on a CPU. With fewer heads than
// workers, a head is cut into parts. Every sum keeps its order however that is
// done.

#include "lib/CodeGen/CPU/AttentionTiles.h"

#include <limits>

using namespace mlir;
using namespace cogway::train;

namespace cogway::codegen {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

class Forward : AttentionTiles {
public:
  Forward(CPUKernel &kernel, AttentionOp op)
      : AttentionTiles(kernel, op.getSpec()), output(op.getOutput()),
        logSum(op.getLogSum()),
        keys(allocatePacked(mostKeys, /*across=*/true, /*down=*/false)),
        values(allocatePacked(mostKeys, /*across=*/false, /*down=*/true)),
        sums(allocateRows(panel)), factors(allocatePanel(1)) {}

  void emit() {
    // The last heads are cut, so that all workers finish together. Each part
    // packs all keys and values, so it needs some panels to pay.
    Lanes heads = kernel.size(getExamples()) * spec.heads;
    Lanes others = kernel.getWorkers() - 1, cut = min(heads, 2 * others);
    Lanes parts =
        max(min(ceilDiv(8 * others, max(cut, 1)),
                kernel.size(getLongest(spec.querySegments)) / (2 * panel)),
            1);
    forEachExample(spec.heads, heads - cut, parts,
                   [&](Lanes head, Share share) {
                     Lanes group = head / (spec.heads / spec.groups);
                     pack(spec.key, keyRows, group, keys);
                     pack(spec.value, keyRows, group, values);
                     forEachPanel(head, share, [&] { emitPanel(head); });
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
    auto overKeys = [&](int64_t step, Lanes initial,
                        function_ref<Lanes(Lanes, Lanes)> work) {
      return kernel.loop(kernel.size(0), block.size, step, initial,
                         [&](Lanes key, ArrayRef<Lanes> carried) {
                           return LanesList{work(key, carried[0])};
                         })[0];
    };
    Lanes none = kernel.number(-kInfinity).splat(panel);
    // LLVM drops the store where a score is just its product.
    Lanes top =
        raiseTop(oldTop, overKeys(1, none, [&](Lanes key, Lanes highest) {
                   Lanes score = loadScores(block, key);
                   (scores + key * panel).store(score);
                   return max(highest, score);
                 }));
    Lanes correction = getCorrection(oldTop, top);
    Lanes total =
        overKeys(pairing, oldTotal * correction, [&](Lanes first, Lanes sum) {
          prefetchRows(block, first, spec.query, output);
          LanesList weights;
          for (Lanes key : getPairedKeys(block, first)) {
            Lanes weight = weigh((scores + key * panel).load(panel), top);
            sum = weights.empty() ? sum + weight
                                  : select(key > first, sum + weight, sum);
            weights.push_back(dropout(weight, findKept(block, key)));
          }
          storeDown(scores, first, weights);
          return sum;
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
  Packed keys, values;
  Memory sums, factors;
};

/// A workgroup takes all heads of a group, so that it alone adds to their keys'
/// gradients. Where a group is cut, half of the parts take blocks of its keys
/// and half take panels of its queries, and both compute the scores.
class Backward : AttentionTiles {
public:
  Backward(CPUKernel &kernel, AttentionGradOp op)
      : AttentionTiles(kernel, op.getSpec(),
                       {op.getOutput(), op.getOutputGrad()}),
        op(op), keys(allocatePacked(mostKeys, /*across=*/true, /*down=*/true)),
        values(allocatePacked(mostKeys, /*across=*/true, /*down=*/false)),
        queryCopy(allocatePacked(panel, /*across=*/false, /*down=*/true)),
        dOutputCopy(allocatePacked(panel, /*across=*/false, /*down=*/true)),
        dKeys(allocateRows(mostKeys)), dValues(allocateRows(mostKeys)),
        dQueries(allocateRows(panel)), outputPanel(allocatePanel(padded)),
        dOutputPanel(allocatePanel(padded)), dScores(allocatePanel(blockKeys)),
        dScoresAcross(pairing == 1 ? dScores
                                   : allocatePanel(blockKeys / pairing)),
        dBiases(op.getBiasGrad() ? allocateDiagonals() : Memory()) {}

  void emit() {
    // Cutting adds half as much work again, so it is only for the groups that
    // would leave half the workers idle. The bias's gradient is one sum.
    Lanes groups = kernel.size(getExamples()) * spec.groups;
    Lanes workers = kernel.getWorkers(), left = groups % workers;
    Lanes cut = dBiases ? kernel.size(0) : select(2 * left > workers, 0, left);
    Lanes most = ceilDiv(kernel.size(getLongest(spec.keySegments)), blockKeys);
    Lanes half = max(min(workers / max(cut, 1), most), 1);
    forEachExample(spec.groups, groups - cut, 2 * half,
                   [&](Lanes group, Share share) {
                     Lanes isWhole = equal(share.count, 1);
                     takesKeys = share.first < half;
                     takesQueries = isWhole | (share.first >= half);
                     blocks = {select(takesQueries, 0, share.first),
                               select(takesQueries, 1, half)};
                     emitGroup(group, {select(takesKeys, 0, share.first - half),
                                       select(takesKeys, 1, half)});
                   });
  }

private:
  void emitGroup(Lanes group, Share panels) {
    int64_t sharing = spec.heads / spec.groups;
    pack(spec.key, keyRows, group, keys);
    pack(spec.value, keyRows, group, values);
    auto forOwnKeys = [&](function_ref<void(Lanes, Lanes)> work) {
      forEachStart(select(takesKeys, keyRows.size, 0), blockKeys, blocks,
                   [&](Lanes first) {
                     work(first, min(keyRows.size - first, blockKeys));
                   });
    };
    forOwnKeys([&](Lanes first, Lanes count) {
      clear(dKeys + first * pitch, count);
      clear(dValues + first * pitch, count);
    });
    kernel.loop(kernel.size(0), kernel.size(sharing), 1, [&](Lanes member) {
      Lanes head = group * sharing + member;
      if (dBiases)
        forEachDiagonal(panel, panel, [&](Lanes index, Lanes) {
          (dBiases + index).store(kernel.number(0).splat(panel));
        });
      forEachPanel(head, panels, [&] { emitPanel(head); });
      if (dBiases)
        storeBiasGradient(head);
    });
    forOwnKeys([&](Lanes first, Lanes count) {
      Span rows{keyRows.start + first, count};
      storeRows(op.getKeyGrad(), rows, group, dKeys + first * pitch);
      storeRows(op.getValueGrad(), rows, group, dValues + first * pitch);
    });
  }

  void storeBiasGradient(Lanes head) {
    Memory sums = locateBiasGradient(op.getBiasGrad(), example, head);
    kernel.loop(kernel.size(0), kernel.size(spec.biasWidth), 1,
                [&](Lanes entry) { (sums + entry).store(kernel.number(0)); });
    forEachDiagonal(1, 0, [&](Lanes index, Lanes distance) {
      Memory sum = sums + findBiasEntry(distance);
      sum.store(sum.load() + (dBiases + index).load());
    });
  }

  /// Under the probabilities, the mean of their gradients.
  Lanes findExpected() const {
    return kernel.loop(
        kernel.size(0), kernel.size(ceilDiv(spec.headSize, pairing)), 1,
        kernel.number(0).splat(panel),
        [&](Lanes word, ArrayRef<Lanes> carried) {
          auto load = [&](Memory from) {
            return unpair((from + word * panel).load(panel), pairing);
          };
          Lanes sum = carried[0];
          for (auto [x, dx] :
               llvm::zip_equal(load(outputPanel), load(dOutputPanel)))
            sum = fma(x, dx, sum);
          return LanesList{sum};
        })[0];
  }

  void emitPanel(Lanes head) {
    packPanel(op.getOutputGrad(), head, dOutputPanel);
    packPanel(op.getOutput(), head, outputPanel);
    pack(spec.query, queries, head, queryCopy);
    pack(op.getOutputGrad(), queries, head, dOutputCopy);
    Lanes expected = findExpected();
    // A lane with no query shares a word with one that has, so it gets no
    // weight.
    Lanes top = select(
        queryMask,
        toTop(ElementEmitter(kernel, panel, queryMask)
                  .emitVector(op.getLogSum(), {Index{head}, alongQueries()})),
        kInfinity);

    clear(dQueries, queries.size);
    forEachStart(keysSeen, blockKeys, blocks, [&](Lanes first) {
      Span block = getBlock(first);
      multiplyIntoPanel(keys, block, queryPanel, scores);
      multiplyIntoPanel(values, block, dOutputPanel, dScores);
      kernel.loop(kernel.size(0), block.size, pairing,
                  [&](Lanes key) { emitKeys(block, key, top, expected); });
      kernel.when(takesKeys, [&] {
        addToKeys(scores, block, dOutputCopy, dValues);
        addToKeys(dScoresAcross, block, queryCopy, dKeys);
      });
      kernel.when(takesQueries,
                  [&] { addToQueries(dScores, block, keys, dQueries); });
    });
    kernel.when(takesQueries,
                [&] { storeRows(op.getQueryGrad(), queries, head, dQueries); });
  }

  /// Turns the scores of the keys that share a word into weights and gradients.
  /// Both overwrite rows that have been read.
  void emitKeys(const Span &block, Lanes first, Lanes top, Lanes expected) {
    prefetchRows(block, first, {spec.query, op.getOutput(), op.getOutputGrad()},
                 {op.getQueryGrad(), op.getKeyGrad(), op.getValueGrad()});
    LanesList paired = getPairedKeys(block, first), weights, dProducts;
    for (Lanes key : paired) {
      ScoreGradient gradient = differentiate(
          loadScores(block, key), top, (dScores + key * panel).load(panel),
          expected, findKept(block, key));
      if (dBiases) {
        Memory sums = locateDiagonals(dBiases, block, key);
        Lanes counts = weights.empty() ? queryMask : queryMask & (key > first);
        sums.store(sums.load(panel) + select(counts, gradient.dBias, 0));
      }
      weights.push_back(gradient.weights);
      dProducts.push_back(gradient.dProducts);
    }
    for (auto [index, key] : llvm::enumerate(paired)) {
      storeAcross(scores, key, weights[index]);
      if (pairing > 1)
        storeAcross(dScoresAcross, key, dProducts[index]);
    }
    storeDown(dScores, first, dProducts);
  }

  AttentionGradOp op;
  Packed keys, values, queryCopy, dOutputCopy;
  Memory dKeys, dValues, dQueries, outputPanel, dOutputPanel;
  Memory dScores, dScoresAcross, dBiases;
  /// Which gradients this workgroup computes, and over which keys.
  Lanes takesKeys, takesQueries;
  Share blocks;
};

} // namespace

void emitAttention(CPUKernel &kernel, AttentionOp op) {
  Forward(kernel, op).emit();
}

void emitAttentionGrad(CPUKernel &kernel, AttentionGradOp op) {
  Backward(kernel, op).emit();
}

} // namespace cogway::codegen
