// The arithmetic of tiled attention, and where its results go. A target adds
// the loops: which scores a thread holds, and how it multiplies tiles.

#ifndef COGWAY_LIB_CODEGEN_ATTENTIONSKELETON_H
#define COGWAY_LIB_CODEGEN_ATTENTIONSKELETON_H

#include "lib/CodeGen/ElementEmitter.h"

namespace cogway::codegen {

/// A *score* is a query times a key, or with a bias their scaled sum. A query's
/// *top* is its highest score so far, scaled and in units of ln 2, so that a
/// weight takes one multiply-add and one power of two. Positions are `i32`, and
/// count from the example's start.
class AttentionSkeleton {
protected:
  AttentionSkeleton(const Kernel &kernel, const train::AttentionSpec &spec);

  Dim getExamples() const;
  static Dim getLongest(mlir::Value segments);
  Span findSegment(mlir::Value segments, Lanes example) const;

  /// Takes products to scores. Where `isSeen` is false, they have no weight.
  /// `bias` is null if the op has none.
  Lanes toScores(Lanes products, Lanes isSeen, Lanes bias) const;
  /// Whether causality lets a query see a key. Null if it always does.
  Lanes isInPast(Lanes keyPositions, Lanes queryPositions) const;
  /// Narrows `isSeen`, which may be null, to the keys that the op's mask shows.
  /// The op must have one. `keyRows` count from the batch's start.
  Lanes maskKeys(Lanes isSeen, Lanes keyRows) const;

  /// Which of a head's biases is for keys at `distances` before their queries,
  /// as an `i32`, and its value.
  Lanes findBiasEntry(Lanes distances) const;
  Lanes loadBias(Lanes head, Lanes distances) const;
  /// The part of `result`, the bias's gradient, for one head of one example.
  Memory locateBiasGradient(mlir::Value result, Lanes example,
                            Lanes head) const;

  /// What dropout draws from for one head of the queries at `rows`. These two
  /// give null without dropout.
  Lanes findHeadKeys(ElementEmitter emitter, const Index &rows,
                     Lanes head) const;
  Lanes findKept(Lanes headKeys, Lanes keyPositions) const;
  Lanes dropout(Lanes x, Lanes kept) const;

  // The online softmax.

  Lanes getLowestTop() const;
  Lanes raiseTop(Lanes top, Lanes highestScore) const;
  /// The factor for what was summed under the old top.
  static Lanes getCorrection(Lanes oldTop, Lanes top);
  Lanes weigh(Lanes scores, Lanes top) const;
  /// The factor that turns a weighted sum into the output.
  static Lanes getNormalizer(Lanes total);
  static Lanes getLogSum(Lanes top, Lanes total);

  struct ScoreGradient {
    /// What multiplied the values, and the gradients of the bias and of the
    /// products.
    Lanes weights, dBias, dProducts;
  };
  /// The top under which weights are probabilities.
  static Lanes toTop(Lanes logSum);
  /// `dWeights` is the output's gradient times the values, and `expected` is
  /// the same gradient times the output.
  ScoreGradient differentiate(Lanes scores, Lanes top, Lanes dWeights,
                              Lanes expected, Lanes kept) const;

  // These two take a `channel` that is a multiple of `width`.

  /// The columns of `width` channels of a head.
  Index locateChannels(Lanes head, Lanes channel, int64_t width) const;
  /// Which of them the head has.
  Lanes maskChannels(Lanes channel, int64_t width) const;

  /// Writes channels of one head of `result`, which the kernel may yield as a
  /// piece of a concat.
  void storeChannels(mlir::Value result, Lanes row, Lanes head, Lanes channel,
                     Lanes lanes, Lanes mask) const;
  void prefetchChannels(mlir::Value result, Lanes row, Lanes head) const;
  void storeLogSum(mlir::Value result, const Index &rows, Lanes head,
                   Lanes lanes, Lanes mask) const;

  train::AttentionSpec spec;

private:
  size_t findResult(mlir::Value value) const;
  /// `result`, or the concat that holds it, into which `columns` then moves.
  mlir::Value findStored(mlir::Value result, Index &columns) const;

  const Kernel &kernel;
  /// From a score to units of ln 2. It is positive, so the highest stays
  /// highest.
  double slope;
};

} // namespace cogway::codegen

#endif // COGWAY_LIB_CODEGEN_ATTENTIONSKELETON_H
