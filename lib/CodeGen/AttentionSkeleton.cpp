#include "lib/CodeGen/AttentionSkeleton.h"

#include "dialects/Train/Random.h"

#include <limits>
#include <numbers>

using namespace mlir;
using namespace cogway::train;

namespace cogway::codegen {

AttentionSkeleton::AttentionSkeleton(const Kernel &kernel,
                                     const AttentionSpec &spec)
    : spec(spec), kernel(kernel),
      slope((spec.scale > 0 && !spec.bias ? spec.scale : 1) *
            std::numbers::log2e) {}

Dim AttentionSkeleton::getExamples() const {
  return cast<SegmentsType>(spec.querySegments.getType()).getCount();
}

Dim AttentionSkeleton::getLongest(Value segments) {
  return cast<SegmentsType>(segments.getType()).getLongest();
}

Span AttentionSkeleton::findSegment(Value segments, Lanes example) const {
  auto offset = [&](Lanes index) {
    return ElementEmitter(kernel, 1)
        .emit(segments, {Index{index}})
        .convert(index.getElement());
  };
  Lanes start = offset(example);
  return {start, offset(example + 1) - start};
}

Lanes AttentionSkeleton::toScores(Lanes products, Lanes isSeen,
                                  Lanes bias) const {
  Lanes scores = spec.scale > 0 && !bias ? products : products * spec.scale;
  if (bias)
    scores = scores + bias;
  return isSeen
             ? select(isSeen, scores, -std::numeric_limits<double>::infinity())
             : scores;
}

Lanes AttentionSkeleton::isInPast(Lanes keyPositions,
                                  Lanes queryPositions) const {
  return spec.causal ? keyPositions <= queryPositions : Lanes();
}

Lanes AttentionSkeleton::maskKeys(Lanes isSeen, Lanes keyRows) const {
  Lanes isShown = ElementEmitter(kernel, keyRows.getWidth())
                      .emit(spec.keyMask, {Index{keyRows}});
  return isSeen ? isSeen & isShown : isShown;
}

Lanes AttentionSkeleton::findBiasEntry(Lanes distances) const {
  return min(max(distances + spec.biasWidth / 2, 0), spec.biasWidth - 1);
}

Lanes AttentionSkeleton::loadBias(Lanes head, Lanes distances) const {
  Lanes entry = findBiasEntry(distances).convert(head.getElement());
  return ElementEmitter(kernel, distances.getWidth())
      .emitVector(spec.bias, {Index{head * spec.biasWidth + entry}});
}

Memory AttentionSkeleton::locateBiasGradient(Value result, Lanes example,
                                             Lanes head) const {
  return kernel.getOutput(findResult(result)) +
         (example * spec.heads + head) * spec.biasWidth;
}

Lanes AttentionSkeleton::findHeadKeys(ElementEmitter emitter, const Index &rows,
                                      Lanes head) const {
  if (!spec.rowKeys)
    return {};
  Lanes rowKeys = emitter.emitVector(spec.rowKeys, {rows});
  return hash(hash(rowKeys, kernel.getScalar(spec.stream)),
              head.convert(rowKeys.getElement()));
}

Lanes AttentionSkeleton::findKept(Lanes headKeys, Lanes keyPositions) const {
  return spec.rowKeys ? isKept(hash(headKeys, keyPositions), spec.rate)
                      : Lanes();
}

Lanes AttentionSkeleton::dropout(Lanes x, Lanes kept) const {
  return kept ? drop(x, kept, spec.rate) : x;
}

/// Finite, so that a query that has seen no key yet gets weights of zero.
Lanes AttentionSkeleton::getLowestTop() const {
  return kernel.number(std::numeric_limits<float>::lowest());
}

Lanes AttentionSkeleton::raiseTop(Lanes top, Lanes highestScore) const {
  return max(top, highestScore * slope);
}

Lanes AttentionSkeleton::getCorrection(Lanes oldTop, Lanes top) {
  return exp2(oldTop - top);
}

Lanes AttentionSkeleton::weigh(Lanes scores, Lanes top) const {
  return exp2(fma(scores, scores.like(slope), -top));
}

Lanes AttentionSkeleton::getNormalizer(Lanes total) {
  return select(equal(total, 0), 0, 1 / total);
}

Lanes AttentionSkeleton::getLogSum(Lanes top, Lanes total) {
  return select(equal(total, 0), 0,
                fma(top, top.like(std::numbers::ln2), log(total)));
}

Lanes AttentionSkeleton::toTop(Lanes logSum) {
  return logSum * std::numbers::log2e;
}

AttentionSkeleton::ScoreGradient
AttentionSkeleton::differentiate(Lanes scores, Lanes top, Lanes dWeights,
                                 Lanes expected, Lanes kept) const {
  Lanes p = weigh(scores, top);
  Lanes dBias = p * (dropout(dWeights, kept) - expected);
  return {dropout(p, kept), dBias, dBias * spec.scale};
}

size_t AttentionSkeleton::findResult(Value value) const {
  ValueRange results = kernel.getResults();
  return llvm::find(results, value) - results.begin();
}

Index AttentionSkeleton::locateChannels(Lanes head, Lanes channel,
                                        int64_t width) const {
  return {head * spec.headSize + channel.convert(head.getElement()),
          spec.headSize % width == 0 ? Index::Kind::FromAligned
                                     : Index::Kind::From};
}

Lanes AttentionSkeleton::maskChannels(Lanes channel, int64_t width) const {
  return spec.headSize % width == 0
             ? (channel < spec.headSize).splat(width)
             : kernel.firstLanes(spec.headSize - channel, width);
}

Value AttentionSkeleton::findStored(Value result, Index &columns) const {
  auto concat = dyn_cast<ConcatOp>(*result.user_begin());
  if (!concat)
    return result;
  for (Value piece :
       concat.getInputs().take_front(result.use_begin()->getOperandNumber()))
    columns.value =
        columns.value + kernel.size(typeOf(piece).getShape().back());
  return concat;
}

void AttentionSkeleton::storeChannels(Value result, Lanes row, Lanes head,
                                      Lanes channel, Lanes lanes,
                                      Lanes mask) const {
  Index columns = locateChannels(head, channel, lanes.getWidth());
  result = findStored(result, columns);
  ElementEmitter(kernel, lanes.getWidth(), mask)
      .store(findResult(result), {Index{row}, columns},
             kernel.roundFor(result, lanes));
}

void AttentionSkeleton::prefetchChannels(Value result, Lanes row,
                                         Lanes head) const {
  Index columns = locateChannels(head, kernel.size(0), spec.headSize);
  result = findStored(result, columns);
  ElementEmitter(kernel, spec.headSize)
      .prefetchResult(findResult(result), {Index{row}, columns});
}

void AttentionSkeleton::storeLogSum(Value result, const Index &rows, Lanes head,
                                    Lanes lanes, Lanes mask) const {
  ElementEmitter(kernel, lanes.getWidth(), mask)
      .store(findResult(result), {Index{head}, rows}, lanes);
}

} // namespace cogway::codegen
