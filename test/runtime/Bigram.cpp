#include "test/runtime/Bigram.h"

#include "runtime/ABI/Names.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace cogway::runtime {
namespace {

constexpr int64_t kWidth = Bigram::kVocabulary;
constexpr int64_t kTableSize = kWidth * kWidth;

/// A kernel's arguments. Buffers are taken in order.
struct Arguments {
  void *const *buffers;
  int64_t examples;
  int64_t longest;
  bool isPadded;

  float *takeFloats() { return static_cast<float *>(*buffers++); }
  const int32_t *takeIntegers() { return static_cast<int32_t *>(*buffers++); }
};

template <void (*Body)(Arguments)>
int64_t runOnce(void *const *buffers, const int64_t *dimensions,
                const int32_t *scalars, void *, int64_t, int64_t workgroup) {
  if (workgroup != abi::kCountWorkgroups)
    Body({buffers, dimensions[0], dimensions[1], scalars[0] != 0});
  return 1;
}

void init(Arguments arguments) {
  float *table = arguments.takeFloats();
  float *bias = arguments.takeFloats();
  int32_t seed = *arguments.takeIntegers();
  for (int32_t index = 0; index < kTableSize; ++index)
    table[index] = 0.1F * std::sin(static_cast<float>(index * (seed + 1)));
  std::fill_n(bias, kWidth, 0.5F);
}

template <bool IsTraining>
void computeLoss(Arguments arguments) {
  const float *table = arguments.takeFloats();
  const float *bias = arguments.takeFloats();
  float *gradient = arguments.takeFloats();
  const int32_t *ids = arguments.takeIntegers();
  const int32_t *labels = arguments.takeIntegers();
  const int32_t *keys = arguments.takeIntegers();
  const int32_t *segments = arguments.takeIntegers();
  float count = *arguments.takeFloats();
  float &loss = *arguments.takeFloats();

  loss = 0;
  for (int64_t example = 0; example < arguments.examples; ++example) {
    int64_t start =
        arguments.isPadded ? example * arguments.longest : segments[example];
    int64_t end =
        arguments.isPadded ? start + arguments.longest : segments[example + 1];
    for (int64_t token = start; token + 1 < end; ++token) {
      int32_t label = labels[token + 1];
      if (label == abi::kIgnoredLabel || (IsTraining && keys[token] % 4 == 0))
        continue;
      std::array<float, kWidth> odds{};
      float total = 0;
      for (int64_t next = 0; next < kWidth; ++next)
        total += odds[next] =
            std::exp(table[ids[token] * kWidth + next] + bias[next]);
      loss -= std::log(odds[label] / total) / count;
      for (int64_t next = 0; IsTraining && next < kWidth; ++next)
        gradient[ids[token] * kWidth + next] +=
            (odds[next] / total - (next == label ? 1.0F : 0.0F)) / count;
    }
  }
}

void update(Arguments arguments) {
  float *table = arguments.takeFloats();
  float *momentum = arguments.takeFloats();
  float *gradient = arguments.takeFloats();
  float rate = *arguments.takeFloats();
  float decay = *arguments.takeFloats();
  float limit = *arguments.takeFloats();
  float &norm = *arguments.takeFloats();

  if (Bigram::onUpdate)
    Bigram::onUpdate(table, gradient);
  float squares = 0;
  for (int64_t index = 0; index < kTableSize; ++index)
    squares += gradient[index] * gradient[index];
  norm = std::sqrt(squares);
  float scale = limit > 0 && norm > limit ? limit / norm : 1;
  for (int64_t index = 0; std::isfinite(norm) && index < kTableSize; ++index) {
    momentum[index] = 0.5F * momentum[index] + scale * gradient[index];
    table[index] -= rate * (momentum[index] + decay * table[index]);
  }
  std::fill_n(gradient, kTableSize, 0);
}

void decode(Arguments arguments) {
  const float *table = arguments.takeFloats();
  const float *bias = arguments.takeFloats();
  int32_t last = arguments.takeIntegers()[arguments.longest - 1];
  float *logits = arguments.takeFloats();
  for (int64_t next = 0; next < kWidth; ++next)
    logits[next] = table[last * kWidth + next] + bias[next];
}

std::unique_ptr<schema::RecipeT> makeRecipe(int64_t batchSize) {
  auto recipe = std::make_unique<schema::RecipeT>();
  recipe->task = "causal-lm";
  recipe->precision = "f32";
  recipe->optimizer = "momentum";
  recipe->batch_size = batchSize;
  recipe->max_length = Bigram::kMaxLength;
  recipe->vocabulary_size = recipe->class_count = Bigram::kVocabulary;
  recipe->model_hash = "bigram";
  auto &config = *recipe->files.emplace_back(std::make_unique<schema::FileT>());
  config.name = "config.json";
  config.contents = {'{', '}'};
  return recipe;
}

} // namespace

ProgramBuilder Bigram::assemble() const {
  using schema::Role;
  namespace input = abi::input;
  ProgramBuilder builder;
  builder.program.recipe = makeRecipe(batchSize);
  builder.addDimension("B", microBatchSize);
  builder.addDimension("S", kMaxLength);
  builder.addDimension("T", maxTokens);
  auto table = builder.addState("table", Role::Parameter, {kWidth, kWidth});
  builder.program.states.back()->aliases = {"tied"};
  auto bias = builder.addState("bias", Role::Parameter, {kWidth});
  auto momentum = builder.addState("momentum", Role::Optimizer, {kTableSize});
  auto gradient = builder.addState("gradient", Role::Accumulator, {kTableSize});

  std::vector<Size> tokens{{0, "T"}};
  if (isPadded)
    tokens = {{0, "B"}, {0, "S"}};
  std::vector<int32_t> scalars{isPadded ? 1 : 0};
  auto addLoss = [&](schema::EntryT &entry, abi::Kernel kernel) {
    builder.addDispatch(
        entry.commands, kernel,
        {table, bias, gradient,
         builder.addPort(entry.inputs, input::kInputIds, tokens),
         builder.addPort(entry.inputs, input::kLabels, tokens),
         builder.addPort(entry.inputs, input::kRowKeys, tokens),
         builder.addPort(entry.inputs, input::kSegments, {{1, "B"}}),
         builder.addPort(entry.inputs, input::kLabelCount),
         builder.addPort(entry.outputs, abi::output::kLoss)},
        scalars);
  };

  schema::EntryT &start = builder.addEntry(abi::entry::kInit);
  builder.addDispatch(
      start.commands, runOnce<init>,
      {table, bias, builder.addPort(start.inputs, input::kSeed)}, scalars);
  addLoss(builder.addEntry(abi::entry::kEval), runOnce<computeLoss<false>>);

  schema::EntryT &first =
      builder.addEntry(hasStep ? abi::entry::kStep : abi::entry::kAccumulate);
  addLoss(first, runOnce<computeLoss<true>>);
  schema::EntryT &last =
      hasStep ? first : builder.addEntry(abi::entry::kUpdate);
  builder.addDispatch(last.commands, runOnce<update>,
                      {table, momentum, gradient,
                       builder.addPort(last.inputs, input::kLearningRate),
                       builder.addPort(last.inputs, input::kWeightDecay),
                       builder.addPort(last.inputs, input::kClipNorm),
                       builder.addPort(last.outputs, abi::output::kGradNorm)},
                      scalars);

  schema::EntryT &next = builder.addEntry(abi::entry::kDecode);
  builder.addDispatch(next.commands, runOnce<decode>,
                      {table, bias,
                       builder.addPort(next.inputs, input::kInputIds, tokens),
                       builder.addPort(next.outputs, abi::output::kNextLogits,
                                       {{0, "B"}, {kWidth}})},
                      scalars);
  return builder;
}

} // namespace cogway::runtime
