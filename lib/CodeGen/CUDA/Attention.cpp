// The stages of attention on a GPU. The backward pass takes two, one for the
// queries' gradient and one for the keys' and values'. That computes the scores
// twice, and in return needs no atomic addition.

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
                      return emitStep(step, carried);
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
  LanesList emitStep(const Step &step, ArrayRef<Lanes> state) const {
    int64_t rows = getRowCount();
    LanesList scores = findScores(step), sums, tops, totals, weights;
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

/// Also leaves each query's record for the next stage.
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
      LanesList sums = sweep(
          {spec.key, spec.value}, head / (spec.heads / spec.groups), {},
          getZeroSums(), [&](const Step &step, ArrayRef<Lanes> carried) {
            LanesList scores = findScores(step);
            LanesList gradients = multiply(1, step.tiles[1]);
            for (auto [row, gradient] : llvm::enumerate(gradients))
              gradient =
                  differentiate(scores[row], tops[row], gradient, expected[row],
                                findKept(headKeys[row], getPositions(step)))
                      .dProducts;
            return addWeighted(carried, gradients, step.tiles[0]);
          });
      storeSums(op.getQueryGrad(), head, sums);
    });
  }

private:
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
                                 return emitStep(step, carried);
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

  LanesList emitStep(const Step &step, ArrayRef<Lanes> sums) const {
    int64_t rows = getRowCount();
    LanesList scores = findScores(step), weights;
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
  return op.getLogSum().getType().getBytes() * Sweep::kRecordWords;
}

} // namespace cogway::codegen
