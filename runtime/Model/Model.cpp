#include "runtime/Model/Model.h"

#include "runtime/ABI/Names.h"
#include "runtime/Support/Error.h"

#include <algorithm>
#include <utility>

namespace cogway::runtime {

Model::Model(Executor executor) : executor(std::move(executor)) {
  std::string_view task = getRecipe().task()->string_view();
  if (task != "causal-lm")
    fail("the task '{}' is not supported yet", task);
}

DataRules Model::getDataRules() const {
  const Program &program = executor.getProgram();
  const schema::Recipe &recipe = getRecipe();
  // An example cannot be divided, so it has to fit in a micro-batch.
  return {.maxLength = std::min({recipe.max_length(),
                                 program.getBound(abi::dimension::kLongest),
                                 program.getBound(abi::dimension::kTokens)}),
          .vocabularySize = recipe.vocabulary_size(),
          .classCount = recipe.class_count(),
          .hasTokenizer = recipe.has_tokenizer()};
}

bool Model::hasEntry(std::string_view entry) const {
  return findByName(executor.getProgram()->entries(), entry) != nullptr;
}

bool Model::canDecode() const { return hasEntry(abi::entry::kDecode); }

void Model::drawFreshWeights(uint64_t seed) {
  call(abi::entry::kInit, {.seed = static_cast<int32_t>(seed)});
}

StepResult Model::train(const Batch &batch, const UpdateSettings &settings) {
  Inputs inputs{.batch = &batch, .settings = settings};
  if (!hasEntry(abi::entry::kStep)) {
    double loss = sumLosses(abi::entry::kAccumulate, inputs);
    call(abi::entry::kUpdate, inputs);
    return {loss, readScalar(abi::entry::kUpdate, abi::output::kGradNorm)};
  }

  if (takeMicroBatch(batch, 0).examples < batch.getExamples())
    fail("a batch of {} examples and {} tokens is over the bounds of a program "
         "that cannot accumulate gradients",
         batch.getExamples(), batch.getTokens());
  double loss = sumLosses(abi::entry::kStep, inputs);
  return {loss, readScalar(abi::entry::kStep, abi::output::kGradNorm)};
}

double Model::evaluate(const Batch &batch) {
  return sumLosses(abi::entry::kEval, {.batch = &batch});
}

std::span<const float> Model::decode(std::span<const int32_t> context) {
  contextBatch.clear();
  contextBatch.append(context, context);
  call(abi::entry::kDecode,
       {.batch = &contextBatch, .part = takeMicroBatch(contextBatch, 0)});
  logits.resize(getRecipe().class_count());
  executor.readOutput(abi::entry::kDecode, abi::output::kNextLogits,
                      std::as_writable_bytes(std::span(logits)));
  return logits;
}

MicroBatch Model::takeMicroBatch(const Batch &batch,
                                 int64_t firstExample) const {
  const Program &program = executor.getProgram();
  return batch.takeMicroBatch(firstExample,
                              {program.getBound(abi::dimension::kExamples),
                               program.getBound(abi::dimension::kTokens)});
}

/// Calls `entry` on each micro-batch, and adds up their shares of the loss.
double Model::sumLosses(std::string_view entry, Inputs inputs) {
  double loss = 0;
  for (int64_t first = 0; first < inputs.batch->getExamples();
       first += inputs.part.examples) {
    inputs.part = takeMicroBatch(*inputs.batch, first);
    call(entry, inputs);
    loss += readScalar(entry, abi::output::kLoss);
  }
  return loss;
}

void Model::call(std::string_view entry, const Inputs &inputs) {
  const Program &program = executor.getProgram();
  if (inputs.part.examples > 0)
    for (auto [name, value] :
         {std::pair(abi::dimension::kExamples, inputs.part.examples),
          std::pair(abi::dimension::kLongest, inputs.part.longest),
          std::pair(abi::dimension::kTokens, inputs.part.tokens)})
      if (program.findDimension(name))
        executor.setDimension(name, value);
  for (const schema::Port *port : *program.getEntry(entry).inputs())
    writeInput(entry, *port, inputs);
  executor.call(entry);
}

void Model::writeInput(std::string_view entry, const schema::Port &port,
                       const Inputs &inputs) {
  namespace input = abi::input;
  std::string_view name = port.name()->string_view();
  auto write = [&](auto values) {
    executor.writeInput(entry, name, std::as_bytes(values));
  };
  auto writeScalar = [&](auto value) { write(std::span(&value, 1)); };
  const Batch *batch = inputs.batch;
  bool hasExamples = inputs.part.examples > 0;

  if (name == input::kSeed)
    writeScalar(inputs.seed);
  else if (name == input::kLearningRate)
    writeScalar(inputs.settings.learningRate);
  else if (name == input::kWeightDecay)
    writeScalar(inputs.settings.weightDecay);
  else if (name == input::kClipNorm)
    writeScalar(inputs.settings.clipNorm);
  else if (hasExamples && name == input::kLabelCount)
    writeScalar(static_cast<float>(std::max<int64_t>(batch->labelCount, 1)));
  else if (hasExamples && name == input::kInputIds)
    write(arrangeTokens(port, inputs, batch->inputIds, 0));
  else if (hasExamples && name == input::kLabels)
    write(arrangeTokens(port, inputs, batch->labels, abi::kIgnoredLabel));
  else if (hasExamples && name == input::kRowKeys)
    write(arrangeTokens(port, inputs, batch->rowKeys, 0));
  else if (hasExamples && name == input::kSegments)
    write(arrangeSegments(inputs));
  else
    fail("entry point '{}' needs the input '{}', which the runtime cannot "
         "supply",
         entry, name);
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

std::span<const int32_t> Model::arrangeSegments(const Inputs &inputs) {
  const int64_t *starts = &inputs.batch->starts[inputs.part.firstExample];
  arranged.clear();
  for (int64_t example = 0; example <= inputs.part.examples; ++example)
    arranged.push_back(static_cast<int32_t>(starts[example] - starts[0]));
  return arranged;
}

float Model::readScalar(std::string_view entry, std::string_view name) {
  float value = 0;
  executor.readOutput(entry, name,
                      std::as_writable_bytes(std::span(&value, 1)));
  return value;
}

} // namespace cogway::runtime
