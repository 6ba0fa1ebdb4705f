// The stages of attention on a GPU. The backward pass takes two, one for the
// queries' gradient and one for the keys' and values'. That computes the scores
// twice, and in return needs no atomic addition. A bias's gradient takes a
// third, which adds up what the first leaves for each query.

#include "lib/CodeGen/CUDA/Sweep.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway::codegen {
namespace {

using namespace cuda;

// Other blocks hide a block's first loads and its last stores, but each then
// holds less in registers. These were the fastest on Hopper. The keys' stage
// has two matrices of sums, and gains more from the registers.
constexpr int64_t kForwardResidents = 3, kQueryResidents = 4, kKeyResidents = 1;

/// Combines a row's values across the threads that share it.
Lanes reduceRow(Lanes x, function_ref<Lanes(Lanes, Lanes)> combine) {
  return reduceThreads(reduceLanes(x, combine), TensorCores::kThreadsPerRow,
                       combine);
}

Lanes add(Lanes lhs, Lanes rhs) { return lhs + rhs; }

/// Tiles have 16 bits only if that rounds no operand.
Type chooseElement(ValueRange matrices) {
  Type first = typeOf(matrices.front()).getElement();
  bool isShared = llvm::all_of(matrices, [&](Value matrix) {
    return typeOf(matrix).getElement() == first;
  });
  return isShared ? first : Float32Type::get(first.getContext());
}

Type chooseElement(AttentionGradOp op) {
  return chooseElement(ValueRange{op.getQuery(), op.getKey(), op.getValue(),
                                  op.getOutputGrad()});
}

class Forward : Sweep {
public:
  Forward(CUDAKernel &kernel, AttentionOp op)
      : Sweep(kernel, op.getSpec(), Side::Queries, {op.getQuery()}, 1,
              chooseElement(
                  ValueRange{op.getQuery(), op.getKey(), op.getValue()}),
              kForwardResidents),
        op(op) {}

  void emit() {
    forEachPanel([&](Lanes head) {
      int64_t rows = getRowCount();
      for (int64_t row = 0; row < rows; ++row)
        headKeys.push_back(findHeadKeys({kernel, 1}, {getBatchRow(row)}, head));
      // The sums, then the tops, then this thread's share of the totals.
      LanesList state = getZeroSums();
      state.append(rows, getLowestTop());
      state.append(rows, kernel.number(0));
      state = sweep({spec.key, spec.value}, head / (spec.heads / spec.groups),
                    {}, state, [&](const Step &step, ArrayRef<Lanes> carried) {
                      return emitStep(step, head, carried);
                    });

      for (int64_t row = 0; row < rows; ++row) {
        Lanes total = reduceRow(state[2 * rows + row], add);
        state[row] = state[row] * getNormalizer(total);
        storeOnce(row, [&] {
          storeLogSum(op.getLogSum(), {getBatchRow(row)}, head,
                      getLogSum(state[rows + row], total), {});
        });
      }
      storeSums(op.getOutput(), head, state);
    });
  }

private:
  LanesList emitStep(const Step &step, Lanes head,
                     ArrayRef<Lanes> state) const {
    int64_t rows = getRowCount();
    LanesList scores = findScores(step, head), sums, tops, totals, weights;
    for (int64_t row = 0; row < rows; ++row) {
      Lanes oldTop = state[rows + row];
      Lanes top = raiseTop(oldTop, reduceRow(scores[row], maxOfNumbers));
      Lanes correction = getCorrection(oldTop, top);
      Lanes weight = weigh(scores[row], top);
      sums.push_back(state[row] * correction);
      tops.push_back(top);
      totals.push_back(
          fma(state[2 * rows + row], correction, reduceLanes(weight, add)));
      weights.push_back(
          dropout(weight, findKept(headKeys[row], getPositions(step))));
    }
    LanesList next = addWeighted(sums, weights, step.tiles[1]);
    next.append(tops);
    next.append(totals);
    return next;
  }

  AttentionOp op;
  LanesList headKeys;
};

/// The records of one head's queries, in the kernel's scratch memory.
Memory locateRecords(const CUDAKernel &kernel, const AttentionSpec &spec,
                     Lanes head) {
  Lanes queries = kernel.size(typeOf(spec.query).getShape().front());
  return kernel.getScratch().advance(head * queries * Sweep::kRecordWords,
                                     Sweep::kRecordWords);
}

int64_t countRecordWords(const AttentionSpec &spec) {
  return spec.heads * typeOf(spec.query).getShape().front().getBound() *
         Sweep::kRecordWords;
}

/// After the records: what one head of a query adds to each entry of the bias.
/// Entries that it has no key for are never written, except the two ends.
Memory locateBiasShares(const CUDAKernel &kernel, const AttentionSpec &spec,
                        Lanes head, Lanes query) {
  Lanes queries = kernel.size(typeOf(spec.query).getShape().front());
  return kernel.getScratch() + countRecordWords(spec) +
         (head * queries + query) * spec.biasWidth;
}

/// Also leaves each query's record and shares for the next stages.
class QueryGradient : Sweep {
public:
  QueryGradient(CUDAKernel &kernel, AttentionGradOp op)
      : Sweep(kernel, op.getSpec(), Side::Queries,
              {op.getQuery(), op.getOutputGrad()}, 1, chooseElement(op),
              kQueryResidents),
        op(op) {}

  void emit() {
    forEachPanel([&](Lanes head) {
      for (int64_t row = 0; row < getRowCount(); ++row)
        prepare(row, head);
      // The sums, then for each row what it adds to the bias's two ends.
      LanesList state = getZeroSums();
      if (op.getBiasGrad())
        state.append(2 * getRowCount(), kernel.number(0));
      state = sweep({spec.key, spec.value}, head / (spec.heads / spec.groups),
                    {}, state, [&](const Step &step, ArrayRef<Lanes> carried) {
                      return emitStep(step, head, carried);
                    });
      storeSums(op.getQueryGrad(), head, state);
      if (op.getBiasGrad())
        storeEnds(head, ArrayRef(state).drop_front(getRowCount()));
    });
  }

private:
  LanesList emitStep(const Step &step, Lanes head, ArrayRef<Lanes> state) {
    LanesList scores = findScores(step, head);
    LanesList gradients = multiply(1, step.tiles[1]);
    LanesList ends(state.drop_front(getRowCount()));
    for (int64_t row = 0; row < getRowCount(); ++row) {
      ScoreGradient found =
          differentiate(scores[row], tops[row], gradients[row], expected[row],
                        findKept(headKeys[row], getPositions(step)));
      gradients[row] = found.dProducts;
      if (op.getBiasGrad())
        shareOut(found.dBias, findBiasEntry(getDistances(step, row)), row, head,
                 MutableArrayRef(ends).slice(2 * row, 2));
    }
    LanesList next =
        addWeighted(state.take_front(getRowCount()), gradients, step.tiles[0]);
    next.append(ends);
    return next;
  }

  /// Only the ends of a bias serve more than one of a query's keys.
  void shareOut(Lanes dBias, Lanes entries, int64_t row, Lanes head,
                MutableArrayRef<Lanes> ends) const {
    int64_t last = spec.biasWidth - 1;
    ends[0] = ends[0] + reduceLanes(select(equal(entries, 0), dBias, 0), add);
    ends[1] =
        ends[1] + reduceLanes(select(equal(entries, last), dBias, 0), add);
    Memory shares = locateBiasShares(kernel, spec, head, getBatchRow(row));
    for (int64_t lane = 0; lane < dBias.getWidth(); ++lane) {
      Lanes entry = extract(entries, lane, 1);
      kernel.when(ownsRow(row) & (entry > 0) & (entry < last),
                  [&] { (shares + entry).store(extract(dBias, lane, 1)); });
    }
  }

  void storeEnds(Lanes head, ArrayRef<Lanes> ends) const {
    for (int64_t row = 0; row < getRowCount(); ++row) {
      Lanes first = reduceRow(ends[2 * row], add);
      Lanes last = reduceRow(ends[2 * row + 1], add);
      storeOnce(row, [&] {
        Memory shares = locateBiasShares(kernel, spec, head, getBatchRow(row));
        shares.store(first);
        (shares + (spec.biasWidth - 1)).store(last);
      });
    }
  }

  Lanes findExpected(Lanes query, Lanes head) {
    int64_t width = cores.getChunk();
    Lanes first = kernel.getThread() % TensorCores::kThreadsPerRow * width;
    int64_t step = width * TensorCores::kThreadsPerRow;
    Lanes sum = kernel.number(0).splat(width);
    for (int64_t start = 0; start < spec.headSize; start += step) {
      Lanes channel = first + start, mask;
      if (start + step > spec.headSize)
        mask = maskChannels(channel, width);
      ElementEmitter emitter(kernel, width, mask);
      Indices indices{{query}, locateChannels(head, channel, width)};
      Lanes next = fma(emitter.emitVector(op.getOutput(), indices),
                       emitter.emitVector(op.getOutputGrad(), indices), sum);
      sum = mask ? select(mask, next, sum) : next;
    }
    return reduceRow(sum, add);
  }

  void prepare(int64_t row, Lanes head) {
    Lanes query = getBatchRow(row);
    ElementEmitter emitter(kernel, 1);
    tops.push_back(
        toTop(emitter.emit(op.getLogSum(), {Index{head}, Index{query}})));
    expected.push_back(findExpected(query, head));
    headKeys.push_back(findHeadKeys(emitter, {query}, head));
    storeOnce(row, [&] {
      Lanes zero = kernel.number(0);
      Lanes key =
          headKeys.back() ? headKeys.back().bitcast(zero.getElement()) : zero;
      locateRecords(kernel, spec, head)
          .advance(query * kRecordWords, kRecordWords)
          .store(join({tops.back(), expected.back(), key, zero}));
    });
  }

  AttentionGradOp op;
  LanesList tops, expected, headKeys;
};

/// A block takes all heads of a group, one after another. Scores are transposed
/// here: a key to a row.
class KeyGradient : Sweep {
public:
  KeyGradient(CUDAKernel &kernel, AttentionGradOp op)
      : Sweep(kernel, op.getSpec(), Side::Keys, {op.getKey(), op.getValue()}, 2,
              chooseElement(op), kKeyResidents),
        op(op) {}

  void emit() {
    int64_t sharing = spec.heads / spec.groups;
    forEachPanel([&](Lanes group) {
      // The keys' sums, then the values'.
      LanesList sums = getZeroSums();
      sums.append(getZeroSums());
      sums = kernel.loop(kernel.size(0), kernel.size(sharing), 1, sums,
                         [&](Lanes member, ArrayRef<Lanes> initial) {
                           Lanes head = group * sharing + member;
                           return sweep(
                               {spec.query, op.getOutputGrad()}, head,
                               locateRecords(kernel, spec, head), initial,
                               [&](const Step &step, ArrayRef<Lanes> carried) {
                                 return emitStep(step, head, carried);
                               });
                         });
      storeSums(op.getKeyGrad(), group, sums);
      storeSums(op.getValueGrad(), group,
                ArrayRef(sums).drop_front(getRowCount()));
    });
  }

private:
  /// Each field of the records of the thread's columns, as a vector.
  std::array<Lanes, 3> loadRecords(const Step &step) const {
    Memory first = step.records.advance(cores.getFirstColumn() * kRecordWords,
                                        kRecordWords);
    std::array<LanesList, 3> fields;
    for (int64_t pair = 0; pair < shape.stepRows; pair += 8) {
      for (int64_t column : {pair, pair + 1}) {
        Lanes record = (first + column * kRecordWords).load(kRecordWords);
        for (int64_t field : {0, 1, 2})
          fields[field].push_back(extract(record, field, 1));
      }
    }
    return {join(fields[0]), join(fields[1]),
            join(fields[2]).bitcast(kernel.getBuilder().getI32Type())};
  }

  LanesList emitStep(const Step &step, Lanes head, ArrayRef<Lanes> sums) const {
    int64_t rows = getRowCount();
    LanesList scores = findScores(step, head), weights;
    LanesList gradients = multiply(1, step.tiles[1]);
    auto [tops, expected, headKeys] = loadRecords(step);
    for (int64_t row = 0; row < rows; ++row) {
      ScoreGradient found =
          differentiate(scores[row], tops, gradients[row], expected,
                        findKept(headKeys, getPosition(row)));
      weights.push_back(found.weights);
      gradients[row] = found.dProducts;
    }
    LanesList next =
        addWeighted(sums.take_front(rows), gradients, step.tiles[0]);
    next.append(addWeighted(sums.drop_front(rows), weights, step.tiles[1]));
    return next;
  }

  AttentionGradOp op;
};

/// A block takes one head of one example, and a thread one entry at a time.
class BiasGradient : AttentionSkeleton {
public:
  BiasGradient(CUDAKernel &kernel, AttentionGradOp op)
      : AttentionSkeleton(kernel, op.getSpec()), kernel(kernel),
        result(op.getBiasGrad()) {}

  void emit() {
    constexpr int64_t kMostThreads = 512;
    int64_t threads =
        std::min(roundUp(spec.biasWidth, kWarpThreads), kMostThreads);
    Dim count = getExamples() * spec.heads;
    kernel.forWorkgroup(
        {kernel.size(count), count.getBound(), threads}, [&](Lanes id) {
          Lanes example = id / spec.heads, head = id % spec.heads;
          kernel.loop(kernel.getThread(), kernel.size(spec.biasWidth), threads,
                      [&](Lanes entry) {
                        (locateBiasGradient(result, example, head) + entry)
                            .store(sumShares(example, head, entry));
                      });
        });
  }

private:
  /// Over the queries that see a key at that entry's distance.
  Lanes sumShares(Lanes example, Lanes head, Lanes entry) const {
    Span queries = findSegment(spec.querySegments, example);
    Lanes keys = findSegment(spec.keySegments, example).size;
    // A query's position less its key's.
    Lanes lag = entry - spec.biasWidth / 2 + queries.size - keys;
    Lanes end = min(keys + lag, queries.size);
    if (spec.causal)
      end = select(lag < 0, 0, end);
    Lanes isEnd = equal(entry, 0) | equal(entry, spec.biasWidth - 1);
    return kernel.loop(
        select(isEnd, 0, max(lag, 0)), select(isEnd, queries.size, end), 1,
        kernel.number(0), [&](Lanes query, ArrayRef<Lanes> sum) {
          Memory shares =
              locateBiasShares(kernel, spec, head, queries.start + query);
          return LanesList{sum[0] + (shares + entry).load()};
        })[0];
  }

  CUDAKernel &kernel;
  Value result;
};

LogicalResult checkHeadSize(Operation *op, const AttentionSpec &spec) {
  if (spec.headSize <= SweepShape::kMostHeadSize)
    return success();
  return op->emitOpError() << "has heads of size " << spec.headSize
                           << ", but a GPU takes at most "
                           << SweepShape::kMostHeadSize;
}

} // namespace

FailureOr<int64_t> emitAttention(Builder &b, const Source &source,
                                 AttentionOp op) {
  if (failed(checkHeadSize(op, op.getSpec())))
    return failure();
  CUDAKernel kernel(b, source);
  Forward(kernel, op).emit();
  return 0;
}

FailureOr<int64_t> emitAttentionGrad(Builder &b, const Source &source,
                                     AttentionGradOp op) {
  if (failed(checkHeadSize(op, op.getSpec())))
    return failure();
  CUDAKernel queries(b, source, "_queries");
  QueryGradient(queries, op).emit();
  CUDAKernel keys(b, source, "_keys");
  KeyGradient(keys, op).emit();
  int64_t words = Sweep::kRecordWords;
  if (op.getBiasGrad()) {
    CUDAKernel bias(b, source, "_bias");
    BiasGradient(bias, op).emit();
    words += op.getSpec().biasWidth;
  }
  return op.getLogSum().getType().getBytes() * words;
}

} // namespace cogway::codegen
