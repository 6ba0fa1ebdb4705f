#include "test/runtime/Encoder.h"

#include "runtime/ABI/Names.h"
#include "runtime/Model/DataSetup.h"
#include "runtime/Records/RecordFile.h"
#include "runtime/Support/Json.h"

#include <protozero/pbf_writer.hpp>

#include <algorithm>
#include <cmath>

namespace cogway::runtime {
namespace {

/// The encoder's table and then the head's bias, as the gradient has them.
constexpr int64_t kBias = Encoder::kVocabulary;

struct EncoderArguments {
  void *const *buffers;
  int64_t examples;
  int64_t predictions;
  bool labelsExamples;
  bool isTraining;

  float *takeFloats() { return static_cast<float *>(*buffers++); }
  const int32_t *takeIntegers() { return static_cast<int32_t *>(*buffers++); }
};

template <void (*Body)(EncoderArguments)>
int64_t runEncoder(void *const *buffers, const int64_t *dimensions,
                   const int32_t *scalars, void *, int64_t, int64_t workgroup) {
  if (workgroup != abi::kCountWorkgroups)
    Body({buffers, dimensions[0], dimensions[2], scalars[0] != 0,
          scalars[1] != 0});
  return 1;
}

void initEncoder(EncoderArguments arguments) {
  std::fill_n(arguments.takeFloats(), Encoder::kVocabulary, 0);
  *arguments.takeFloats() = 0.25F;
}

/// A token's guess is `table[id] + type`, and is right if its id is its label.
/// An example's guess is `bias`, and is right if its label is 0.
void computeEncoderLoss(EncoderArguments arguments) {
  const float *table = arguments.takeFloats();
  float bias = *arguments.takeFloats();
  float *gradient = arguments.takeFloats();
  const int32_t *ids = arguments.takeIntegers();
  const int32_t *types = arguments.takeIntegers();
  const int32_t *rows = arguments.takeIntegers();
  const int32_t *labels = arguments.takeIntegers();
  const float *weights = arguments.takeFloats();
  float labelCount = *arguments.takeFloats();
  float exampleCount = *arguments.takeFloats();
  float &loss = *arguments.takeFloats() = 0;
  float &labelLoss = *arguments.takeFloats() = 0;
  float &labelAccuracy = *arguments.takeFloats() = 0;
  float &exampleLoss = *arguments.takeFloats() = 0;
  float &exampleAccuracy = *arguments.takeFloats() = 0;

  for (int64_t index = 0; index < arguments.predictions; ++index) {
    int32_t id = ids[rows[index]];
    float error =
        table[id] + static_cast<float>(types[rows[index]] - labels[index]);
    float share = weights[index] / labelCount;
    labelLoss += share * error * error;
    labelAccuracy += id == labels[index] ? share : 0;
    gradient[id] += arguments.isTraining ? share * error : 0;
  }
  if (arguments.labelsExamples) {
    for (int32_t label :
         std::span(arguments.takeIntegers(), arguments.examples)) {
      float error = bias - static_cast<float>(label);
      exampleLoss += error * error / exampleCount;
      exampleAccuracy += label == 0 ? 1 / exampleCount : 0;
      gradient[kBias] += arguments.isTraining ? error / exampleCount : 0;
    }
  }
  loss = labelLoss + exampleLoss;
}

void updateEncoder(EncoderArguments arguments) {
  float *table = arguments.takeFloats();
  float *bias = arguments.takeFloats();
  float *gradient = arguments.takeFloats();
  float rate = *arguments.takeFloats();
  float &norm = *arguments.takeFloats() = 0;
  for (int64_t index = 0; index <= kBias; ++index) {
    norm = std::hypot(norm, gradient[index]);
    (index == kBias ? *bias : table[index]) -= rate * gradient[index];
    gradient[index] = 0;
  }
}

std::unique_ptr<schema::RecipeT> makeRecipe(const std::string &task) {
  auto recipe = std::make_unique<schema::RecipeT>();
  recipe->task = task;
  recipe->precision = "f32";
  recipe->optimizer = "sgd";
  recipe->batch_size = 4;
  recipe->max_length = 24;
  recipe->max_predictions = 3;
  recipe->vocabulary_size = recipe->class_count = Encoder::kVocabulary;
  recipe->token_type_count = 2;
  recipe->example_classes = {"LABEL_0", "LABEL_1"};
  recipe->encoder_prefix = "bert.";
  recipe->model_hash = "encoder";
  auto &config = *recipe->files.emplace_back(std::make_unique<schema::FileT>());
  std::string_view text = R"({"architectures": ["Tiny"], "kept": 1})";
  config.name = "config.json";
  config.contents.assign(text.begin(), text.end());
  return recipe;
}

} // namespace

std::string Encoder::getVocabulary() {
  std::string text = "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n.\n";
  for (char letter = 'a'; letter <= 'z'; ++letter)
    text += {letter, '\n'};
  return text;
}

DataRules Encoder::getRules() const {
  DataRules rules = describeData(build());
  rules.tokenizerFiles = {{"vocab.txt", getVocabulary()}};
  return rules;
}

Program Encoder::build() const {
  using schema::Role;
  namespace input = abi::input;
  namespace output = abi::output;
  ProgramBuilder builder;
  builder.program.recipe = makeRecipe(task);
  builder.addDimension("B", microBatchSize);
  builder.addDimension("T", 96);
  builder.addDimension("P", predictions);
  auto table = builder.addState("bert.table", Role::Parameter, {kVocabulary});
  auto bias = builder.addState("head.bias", Role::Parameter, {1});
  auto gradient = builder.addState("gradient", Role::Accumulator, {kBias + 1});
  builder.addDispatch(builder.addEntry(abi::entry::kInit).commands,
                      runEncoder<initEncoder>, {table, bias}, {0, 0});

  bool hasLabels = labelsExamples(parseTask(task));
  for (bool isTraining : {false, true}) {
    schema::EntryT &entry = builder.addEntry(
        isTraining ? abi::entry::kAccumulate : abi::entry::kEval);
    std::vector bindings{table, bias, gradient};
    for (const char *name : {input::kInputIds, input::kTokenTypeIds})
      bindings.push_back(builder.addPort(entry.inputs, name, {{0, "T"}}));
    for (const char *name : {input::kPredictionRows, input::kPredictionLabels,
                             input::kPredictionWeights})
      bindings.push_back(builder.addPort(entry.inputs, name, {{0, "P"}}));
    for (const char *name : {input::kLabelCount, input::kExampleCount})
      bindings.push_back(builder.addPort(entry.inputs, name));
    for (const char *name :
         {output::kLoss, output::kLabelLoss, output::kLabelAccuracy,
          output::kExampleLoss, output::kExampleAccuracy})
      bindings.push_back(builder.addPort(entry.outputs, name));
    if (hasLabels)
      bindings.push_back(
          builder.addPort(entry.inputs, input::kExampleLabels, {{0, "B"}}));
    builder.addDispatch(entry.commands, runEncoder<computeEncoderLoss>,
                        bindings, {hasLabels, isTraining});
  }

  schema::EntryT &last = builder.addEntry(abi::entry::kUpdate);
  builder.addDispatch(last.commands, runEncoder<updateEncoder>,
                      {table, bias, gradient,
                       builder.addPort(last.inputs, input::kLearningRate),
                       builder.addPort(last.outputs, output::kGradNorm)},
                      {0, 0});
  return builder.build();
}

PaddedExample::PaddedExample(int64_t number)
    : integers{{"input_ids", {2, number / 10, number % 10, 3, 7, 0}},
               {"input_mask", {1, 1, 1, 1, number % 2, 0}},
               {"segment_ids", {0, 0, 1, 1, 1, 0}},
               {"masked_lm_positions", {2, 1, 0}},
               {"masked_lm_ids", {number % 7, 9, 0}},
               {"next_sentence_labels", {number % 3 % 2}}},
      weights{1, number % 3 == 0 ? 0.0F : 1.0F, 0} {}

std::string PaddedExample::getRecord(bool isPacked) const {
  auto wrap = [](uint32_t field, const std::string &message) {
    std::string bytes;
    protozero::pbf_writer(bytes).add_message(field, message);
    return bytes;
  };
  std::string features;
  auto addFeature = [&](const std::string &name, uint32_t kind,
                        const std::string &list) {
    features += wrap(1, wrap(1, name) + wrap(2, wrap(kind, list)));
  };
  for (const auto &[name, values] : integers) {
    std::string list;
    protozero::pbf_writer writer(list);
    if (isPacked)
      writer.add_packed_int64(1, values.begin(), values.end());
    else
      for (int64_t value : values)
        writer.add_int64(1, value);
    addFeature(name, 3, list);
  }
  std::string list;
  protozero::pbf_writer writer(list);
  if (isPacked)
    writer.add_packed_float(1, weights.begin(), weights.end());
  else
    for (float weight : weights)
      writer.add_float(1, weight);
  addFeature("masked_lm_weights", 2, list);
  return frameRecord(wrap(1, features));
}

std::string PaddedExample::getLine() const {
  std::vector<int64_t> labels(6, abi::kIgnoredLabel);
  for (size_t index = 0; index < weights.size(); ++index)
    if (weights[index] != 0)
      labels[integers.at("masked_lm_positions")[index]] =
          integers.at("masked_lm_ids")[index];
  return JsonWriter()
      .addIntegers("input_ids", integers.at("input_ids"))
      .addIntegers("attention_mask", integers.at("input_mask"))
      .addIntegers("token_type_ids", integers.at("segment_ids"))
      .addIntegers("labels", labels)
      .addInteger("next_sentence_label", integers.at("next_sentence_labels")[0])
      .getLine();
}

} // namespace cogway::runtime
