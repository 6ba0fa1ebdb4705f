#include "runtime/Model/Model.h"

#include "runtime/ABI/Exchange.h"
#include "runtime/Model/DataSetup.h"
#include "runtime/Servers/Cluster.h"
#include "runtime/Support/Error.h"

#include <algorithm>
#include <utility>

namespace cogway::runtime {

Model::Model(Executor executor, Cluster *cluster)
    : executor(std::move(executor)), cluster(cluster),
      task(parseTask(getRecipe().task()->string_view())),
      fields(getDataRules().fields),
      lookups(this->executor.getProgram(), getWeights().getProgram()) {
  if (cluster)
    this->executor.setSender(
        [this](const schema::Port &gradient, int64_t bytes) {
          this->cluster->push(this->executor, gradient, bytes);
        });
}

StateStore &Model::getWeights() {
  return cluster ? cluster->getWeights() : executor;
}

bool Model::loadsWeights() const {
  return !cluster || cluster->getTrainers().isChief();
}

void Model::shareWeights() {
  if (cluster)
    cluster->share(executor);
}

DataRules Model::getDataRules() const {
  return describeData(executor.getProgram());
}

bool Model::hasEntry(std::string_view entry) const {
  return findByName(executor.getProgram()->entries(), entry) != nullptr;
}

void Model::drawFreshWeights(uint64_t seed) {
  if (cluster)
    cluster->draw(static_cast<int32_t>(seed));
  else
    call(abi::entry::kInit, {.seed = static_cast<int32_t>(seed)});
}

void Model::setCompression(int64_t updates) {
  const schema::Compression *compression = getRecipe().compression();
  isDense = compression && updates < compression->begin_step();
  if (!compression || isDense)
    return;
  int64_t stages = compression->sparsity()->size();
  int64_t stage =
      std::min(multiplySizes(updates - compression->begin_step(), stages) /
                   compression->ramp_steps(),
               stages - 1);
  for (const schema::Dimension *dimension :
       *executor.getProgram()->dimensions()) {
    std::string_view name = dimension->name()->string_view();
    if (auto sent = abi::findSent(name, compression->sparsity()->Get(stage)))
      executor.setDimension(name, *sent);
  }
}

StepResult Model::train(const Batch &batch, const UpdateInputs &update,
                        std::optional<Counts> counts) {
  using namespace abi::entry;
  if (!hasEntry(kAccumulate) &&
      takeMicroBatch(batch, 0).examples < batch.getExamples())
    fail("a batch of {} examples and {} tokens is over the bounds of a program "
         "that cannot accumulate gradients",
         batch.getExamples(), batch.getTokens());

  bool updatesApart = !hasEntry(kStep);
  const char *ending = updatesApart ? kUpdate : isDense ? kDenseStep : kStep;
  Inputs inputs{.batch = &batch,
                .counts = counts.value_or(Counts::of(batch)),
                .update = &update};
  // Ranks sum their gradients row by row, so all need the same rows.
  lookUp(kStepLookups, inputs, cluster ? getLoneGroup() : executor.getGroup());
  size_t count = callOnMicroBatches(
      kAccumulate, updatesApart ? kAccumulate : ending, inputs);
  if (cluster) {
    Scores scores = awaitScores(count);
    return {scores, cluster->update(executor).gradNorm};
  }
  if (updatesApart)
    call(kUpdate, {.update = &update});
  requestScalar(ending, abi::output::kGradNorm, gradNorm);
  Scores scores = awaitScores(count);
  return {scores, gradNorm};
}

bool Model::hasLogits(std::string_view entry) const {
  return hasEntry(entry) &&
         findByName(executor.getProgram().getEntry(entry).outputs(),
                    abi::output::kLogits) != nullptr;
}

Scores Model::evaluate(const Batch &batch, Logits *logits) {
  if (batch.getExamples() == 0)
    return {};
  Inputs inputs{.batch = &batch, .counts = Counts::of(batch), .logits = logits};
  lookUp(abi::entry::kEvalLookups, inputs, getLoneGroup());
  return awaitScores(
      callOnMicroBatches(abi::entry::kEval, abi::entry::kEval, inputs));
}

void Model::predict(const Batch &batch, Logits &logits) {
  Inputs inputs{.batch = &batch, .logits = &logits};
  for (int64_t first = 0; first < batch.getExamples();
       first += inputs.part.examples) {
    inputs.part = takeMicroBatch(batch, first);
    call(abi::entry::kPredict, inputs);
  }
  executor.wait();
}

/// Finds the rows of tables that the batch reads, and fetches any from servers.
void Model::lookUp(std::string_view entry, Inputs inputs, Group &sharers) {
  if (lookups.getTables().empty())
    return;
  lookups.clear();
  inputs.logits = nullptr;
  int64_t first = 0;
  do {
    inputs.part = takeMicroBatch(*inputs.batch, first);
    call(entry, inputs);
    lookups.add(executor, entry);
    first += inputs.part.examples;
  } while (first < inputs.batch->getExamples());
  lookups.pool(executor, sharers);
  if (cluster)
    cluster->fetch(executor, lookups.getTables());
}

void Model::decode(const Batch &batch, std::span<float> logits) {
  int64_t classes = std::ssize(logits) / batch.getExamples();
  int64_t most = executor.getProgram().getBound(abi::dimension::kPrompts);
  for (int64_t first = 0; first < batch.getExamples();) {
    MicroBatch part = takeMicroBatch(batch, first, most);
    call(abi::entry::kDecode,
         {.batch = &batch, .counts = Counts::of(batch), .part = part});
    executor.readOutput(abi::entry::kDecode, abi::output::kNextLogits,
                        std::as_writable_bytes(logits.subspan(
                            first * classes, part.examples * classes)));
    first += part.examples;
  }
}

MicroBatch Model::takeMicroBatch(const Batch &batch, int64_t firstExample,
                                 int64_t mostExamples) const {
  const Program &program = executor.getProgram();
  return batch.takeMicroBatch(
      firstExample,
      {std::min(program.getBound(abi::dimension::kExamples), mostExamples),
       program.getBound(abi::dimension::kTokens),
       program.getBound(abi::dimension::kPredictions),
       program.getBound(abi::dimension::kTargetTokens)});
}

/// Requests each micro-batch's entry of `shares`, and returns how many there
/// are.
size_t Model::callOnMicroBatches(std::string_view entry,
                                 std::string_view lastEntry, Inputs inputs) {
  namespace output = abi::output;
  auto requestIfPresent = [&](std::string_view name, float &value) {
    if (findByName(executor.getProgram().getEntry(entry).outputs(), name))
      requestScalar(entry, name, value);
  };
  size_t count = 0;
  // A rank with no examples still takes part in the collectives.
  int64_t examples = inputs.batch->getExamples();
  for (int64_t first = 0; first < examples || count == 0;
       first += inputs.part.examples) {
    inputs.part = takeMicroBatch(*inputs.batch, first);
    if (first + inputs.part.examples == examples)
      entry = lastEntry;
    call(entry, inputs);
    if (count == shares.size())
      shares.emplace_back();
    Share &share = shares[count++] = {};
    requestScalar(entry, output::kLoss, share.loss);
    requestIfPresent(output::kLabelLoss, share.labelLoss);
    requestIfPresent(output::kLabelAccuracy, share.labelAccuracy);
    requestIfPresent(output::kExampleLoss, share.exampleLoss);
    requestIfPresent(output::kExampleAccuracy, share.exampleAccuracy);
  }
  return count;
}

/// Adds up the first `count` of `shares`.
Scores Model::awaitScores(size_t count) {
  executor.wait();
  Scores scores;
  for (size_t index = 0; index < count; ++index) {
    const Share &share = shares[index];
    scores.loss += share.loss;
    scores.labels.add({share.labelLoss, share.labelAccuracy}, 1);
    scores.examples.add({share.exampleLoss, share.exampleAccuracy}, 1);
  }
  // Where a program does not divide its loss, the task's main term has it all.
  if (scoresOnlyExamples(task))
    scores.examples.loss = scores.loss;
  else if (scores.labels.loss == 0 && scores.examples.loss == 0)
    scores.labels.loss = scores.loss;
  return scores;
}

void Model::call(std::string_view entry, const Inputs &inputs) {
  const Program &program = executor.getProgram();
  if (inputs.batch)
    for (auto [name, value] :
         {std::pair(abi::dimension::kExamples, inputs.part.examples),
          std::pair(abi::dimension::kLongest, inputs.part.longest),
          std::pair(abi::dimension::kTokens, inputs.part.tokens),
          std::pair(abi::dimension::kPredictions, inputs.part.predictions),
          std::pair(abi::dimension::kPrompts,
                    entry == abi::entry::kDecode ? inputs.part.examples : 0),
          std::pair(abi::dimension::kLongestTarget, inputs.part.longestTarget),
          std::pair(abi::dimension::kTargetTokens, inputs.part.targetTokens)})
      executor.offerDimension(name, value);
  if (inputs.batch)
    fields.setDimensions(executor, *inputs.batch, inputs.part);
  for (const schema::Port *port : *program.getEntry(entry).inputs())
    writeInput(entry, *port, inputs);
  executor.call(entry);
  if (inputs.logits)
    requestLogits(entry, inputs);
}

void Model::writeInput(std::string_view entry, const schema::Port &port,
                       const Inputs &inputs) {
  namespace input = abi::input;
  std::string_view name = port.name()->string_view();
  auto writeScalar = [&](auto value) {
    executor.writeInput(entry, name, std::as_bytes(std::span(&value, 1)));
  };
  bool hasExamples = inputs.batch != nullptr;

  if (name == input::kSeed)
    writeScalar(inputs.seed);
  else if (name == input::kRank)
    writeScalar(int32_t{executor.getGroup().getRank()});
  else if (inputs.update && inputs.update->contains(name))
    writeScalar(inputs.update->at(name));
  else if (hasExamples && name == input::kLabelCount)
    writeScalar(static_cast<float>(
        inputs.counts.labels > 0 ? inputs.counts.labels : 1));
  else if (hasExamples && name == input::kExampleCount)
    writeScalar(
        static_cast<float>(std::max<int64_t>(inputs.counts.examples, 1)));
  else if (auto indices = lookups.takeInput(executor, entry, name))
    executor.writeInput(entry, name, std::as_bytes(*indices));
  else if (auto bytes =
               hasExamples ? findBatchInput(port, inputs) : std::nullopt)
    executor.writeInput(entry, name, *bytes);
  else
    fail("entry point '{}' needs the input '{}', which the runtime cannot "
         "supply",
         entry, name);
}

/// The micro-batch's tensor for `port`, if the task's batches have one.
std::optional<std::span<const std::byte>>
Model::findBatchInput(const schema::Port &port, const Inputs &inputs) {
  namespace input = abi::input;
  using std::as_bytes;
  std::string_view name = port.name()->string_view();
  const Batch &batch = *inputs.batch;
  const MicroBatch &part = inputs.part;
  auto ofPredictions = [&](const auto &values) {
    return std::span(values).subspan(batch.predictionStarts[part.firstExample],
                                     part.predictions);
  };
  auto ofTargets = [&](std::span<const int32_t> values) {
    return values.subspan(batch.targetStarts[part.firstExample],
                          part.targetTokens);
  };
  auto toSegments = [&](std::span<const int64_t> starts) {
    starts = starts.subspan(part.firstExample, part.examples + 1);
    return as_bytes(arrangeRows(starts, starts.front()));
  };

  if (auto words = fields.find(name, batch, part))
    return as_bytes(*words);
  if (name == input::kInputIds)
    return as_bytes(arrangeTokens(port, inputs, batch.inputIds, 0));
  if (name == input::kTokenTypeIds)
    return as_bytes(arrangeTokens(port, inputs, batch.tokenTypes, 0));
  if (name == input::kRowKeys)
    return as_bytes(arrangeTokens(port, inputs, batch.rowKeys, 0));
  if (name == input::kLabels &&
      (task == Task::CausalLM || task == Task::ClassifyTokens))
    return as_bytes(
        arrangeTokens(port, inputs, batch.labels, abi::kIgnoredLabel));
  if (name == input::kSegments)
    return toSegments(batch.starts);
  if (name == input::kLabels && task == Task::Translate)
    return as_bytes(ofTargets(batch.targets));
  if (name == input::kDecoderInputIds)
    return as_bytes(shiftTargets(inputs));
  if (name == input::kTargetRowKeys)
    return as_bytes(ofTargets(batch.targetRowKeys));
  if (name == input::kTargetSegments)
    return toSegments(batch.targetStarts);
  if (name == input::kPredictionRows)
    return as_bytes(arrangeRows(ofPredictions(batch.predictionRows),
                                batch.starts[part.firstExample]));
  if (name == input::kPredictionLabels)
    return as_bytes(ofPredictions(batch.predictionLabels));
  if (name == input::kPredictionWeights)
    return as_bytes(ofPredictions(batch.predictionWeights));
  if (name == input::kExampleLabels && labelsExamples(task))
    return as_bytes(std::span(batch.exampleLabels)
                        .subspan(part.firstExample, part.examples));
  if (name == input::kExampleValues && task == Task::Regress)
    return as_bytes(std::span(batch.exampleValues)
                        .subspan(part.firstExample, part.examples));
  return std::nullopt;
}

/// The micro-batch's part of `values`: ragged as [T], or padded as [B, S].
std::span<const int32_t> Model::arrangeTokens(const schema::Port &port,
                                              const Inputs &inputs,
                                              std::span<const int32_t> values,
                                              int32_t padding) {
  const MicroBatch &part = inputs.part;
  const int64_t *starts = &inputs.batch->starts[part.firstExample];
  if (port.shape()->size() == 1)
    return values.subspan(starts[0], part.tokens);

  arranged.assign(part.examples * part.longest, padding);
  for (int64_t example = 0; example < part.examples; ++example)
    std::copy(values.begin() + starts[example],
              values.begin() + starts[example + 1],
              arranged.begin() + example * part.longest);
  return arranged;
}

/// Turns rows of the batch into rows of the micro-batch.
std::span<const int32_t> Model::arrangeRows(std::span<const int64_t> rows,
                                            int64_t firstRow) {
  arranged.clear();
  for (int64_t row : rows)
    arranged.push_back(static_cast<int32_t>(row - firstRow));
  return arranged;
}

/// As in transformers, a label that is not scored becomes padding.
std::span<const int32_t> Model::shiftTargets(const Inputs &inputs) {
  const schema::SpecialTokens *special = getRecipe().special_tokens();
  if (!special)
    fail("the program names no token for the decoder to start from");
  const int64_t *starts = &inputs.batch->targetStarts[inputs.part.firstExample];
  arranged.clear();
  for (int64_t example = 0; example < inputs.part.examples; ++example) {
    arranged.push_back(special->decoder_start());
    for (int64_t row = starts[example]; row + 1 < starts[example + 1]; ++row) {
      int32_t label = inputs.batch->targets[row];
      arranged.push_back(
          label == abi::kIgnoredLabel ? std::max(special->pad(), 0) : label);
    }
  }
  return arranged;
}

/// The micro-batch's rows, which are filled in by the next wait.
void Model::requestLogits(std::string_view entry, const Inputs &inputs) {
  auto getRow = [&](int64_t example) {
    return task == Task::ClassifyTokens ? inputs.batch->starts[example]
                                        : example;
  };
  const MicroBatch &part = inputs.part;
  int64_t first = getRow(part.firstExample),
          rows = getRow(part.firstExample + part.examples) - first;
  Logits &logits = *inputs.logits;
  logits.width =
      task == Task::Regress ? 1 : getRecipe().example_classes()->size();
  // Only a batch's first part changes the size, so no request is left dangling.
  logits.values.resize(getRow(inputs.batch->getExamples()) * logits.width);
  executor.requestOutput(
      entry, abi::output::kLogits,
      std::as_writable_bytes(
          std::span(logits.values)
              .subspan(first * logits.width, rows * logits.width)));
}

void Model::requestScalar(std::string_view entry, std::string_view name,
                          float &value) {
  executor.requestOutput(entry, name,
                         std::as_writable_bytes(std::span(&value, 1)));
}

} // namespace cogway::runtime
