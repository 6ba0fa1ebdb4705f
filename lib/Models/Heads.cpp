#include "lib/Models/Heads.h"

#include "dialects/Train/Ops.h"
#include "runtime/ABI/Names.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway::models {

using train::Builder;

static Tensor crossEntropy(Tensor logits, Tensor labels, double smoothing = 0,
                           bool sparesLabel = false) {
  Builder &b = logits.getBuilder();
  return build<CrossEntropyOp>(
      b, labels.getType().with(b.getF32Type()), logits, labels,
      smoothing > 0 ? b.getF64FloatAttr(smoothing) : FloatAttr(), sparesLabel);
}

static Tensor isTop(Tensor logits, Tensor labels) {
  Builder &b = logits.getBuilder();
  return build<IsTopOp>(b, labels.getType().with(b.getF32Type()), logits,
                        labels);
}

static void addNextLogits(Signature &model, const Sequence &tokens,
                          Tensor hidden, const Head &head) {
  model.addResult(
      kOutput, abi::output::kNextLogits,
      project(lastRows(hidden, tokens), head.weight, head.bias, Layout::OutIn));
}

void addCausalOutputs(Signature &model, const Batch &batch, Tensor hidden,
                      Tensor head) {
  Builder &b = model.getBuilder();
  Tensor logits = project(hidden, head, {}, Layout::OutIn);
  Tensor next = build<ShiftLabelsOp>(b, batch.labels.getType(), batch.labels,
                                     batch.segments);
  model.addResult(kOutput, abi::output::kLoss,
                  sumAll(crossEntropy(logits, next)) / batch.labelCount);
  addNextLogits(model, batch, hidden, {head});
}

void addTranslationOutputs(Signature &model, const Batch &batch, Tensor hidden,
                           const Head &head) {
  Tensor logits = project(hidden, head.weight, head.bias, Layout::OutIn);
  Tensor losses =
      crossEntropy(logits, batch.labels, head.smoothing, head.sparesLabel);
  model.addResult(kOutput, abi::output::kLoss,
                  sumAll(losses) / batch.labelCount);
  addNextLogits(model, batch.target, hidden, head);
}

namespace {
/// A mean cross-entropy, and what its figures are called.
struct Term {
  /// Reports the accuracy, and the loss if that has a name. Returns the loss.
  Tensor add(Signature &model, Tensor logits) const {
    auto average = [&](Tensor scores) {
      return sumAll(weights ? scores * weights : scores) / count;
    };
    Tensor loss = average(crossEntropy(logits, labels));
    if (!lossName.empty())
      model.addResult(kOutput, lossName, loss);
    model.addResult(kOutput, accuracyName, average(isTop(logits, labels)));
    return loss;
  }

  Tensor labels, count;
  StringRef accuracyName, lossName{};
  Tensor weights{};
};
} // namespace

static void enterLoss(Signature &model) {
  Builder &b = model.getBuilder();
  b.setLoc(NameLoc::get(b.getStringAttr(abi::output::kLoss)));
}

void addMaskedOutputs(Signature &model, const Batch &batch, Tensor tokenLogits,
                      Tensor sentenceLogits) {
  using namespace abi::output;
  enterLoss(model);
  // A term on its own is the loss.
  Tensor loss = Term{batch.predictionLabels, batch.labelCount, kLabelAccuracy,
                     sentenceLogits ? kLabelLoss : "", batch.predictionWeights}
                    .add(model, tokenLogits);
  if (sentenceLogits)
    loss = loss + Term{batch.exampleLabels, batch.exampleCount,
                       kExampleAccuracy, kExampleLoss}
                      .add(model, sentenceLogits);
  model.addResult(kOutput, kLoss, loss);
}

void addClassifierOutputs(Signature &model, const Batch &batch, Tensor logits) {
  using namespace abi::output;
  enterLoss(model);
  Tensor loss;
  if (batch.exampleValues) {
    Tensor error = logits - batch.exampleValues.spread(logits.getShape());
    loss = sumAll(error * error) / batch.exampleCount;
  } else if (batch.exampleLabels) {
    loss = Term{batch.exampleLabels, batch.exampleCount, kExampleAccuracy}.add(
        model, logits);
  } else {
    loss =
        Term{batch.labels, batch.labelCount, kLabelAccuracy}.add(model, logits);
  }
  model.addResult(kOutput, kLoss, loss);
  model.addResult(kOutput, kLogits, logits);
}

} // namespace cogway::models
