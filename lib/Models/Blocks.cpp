#include "cogway/Models/Blocks.h"

#include "dialects/Train/Ops.h"
#include "runtime/ABI/Names.h"

#include <fmt/format.h>

#include <map>

using namespace mlir;
using namespace cogway::train;

namespace cogway::models {

using train::Builder;
using train::TensorType;

/// An argument's location is also its name in an imported file.
static Tensor locate(Tensor argument, StringRef name) {
  argument.get().setLoc(
      NameLoc::get(argument.getBuilder().getStringAttr(name)));
  return argument;
}

Batch::Batch(Signature &model, Task task, int64_t length) {
  Builder &b = model.getBuilder();
  auto input = [&](StringRef name, Type type) {
    return locate(model.argument(kInput, name, type), name);
  };
  Dim tokens = Symbol{abi::dimension::kTokens};
  Type perToken = TensorType::get(tokens, b.getI32Type());
  inputIds = input(abi::input::kInputIds, perToken);
  if (task == Task::CausalLM || task == Task::ClassifyTokens)
    labels = input(abi::input::kLabels, perToken);
  if (task != Task::CausalLM && task != Task::Translate)
    tokenTypeIds = input(abi::input::kTokenTypeIds, perToken);
  Dim examples = Symbol{abi::dimension::kExamples};
  segments = input(abi::input::kSegments,
                   SegmentsType::get(b.getContext(), examples, tokens,
                                     Symbol{abi::dimension::kLongest, length}));
  rowKeys = input(abi::input::kRowKeys, perToken);
  if (task == Task::Translate) {
    Dim targetTokens = Symbol{abi::dimension::kTargetTokens};
    Type perTarget = TensorType::get(targetTokens, b.getI32Type());
    target = {input(abi::input::kDecoderInputIds, perTarget),
              input(abi::input::kTargetSegments,
                    SegmentsType::get(
                        b.getContext(), examples, targetTokens,
                        Symbol{abi::dimension::kLongestTarget, length})),
              input(abi::input::kTargetRowKeys, perTarget)};
    labels = input(abi::input::kLabels, perTarget);
  }

  Type scalar = TensorType::get({}, b.getF32Type());
  if (isMasked(task)) {
    Dim predictions = Symbol{abi::dimension::kPredictions};
    TensorType perPrediction = TensorType::get(predictions, b.getI32Type());
    predictionRows = input(abi::input::kPredictionRows, perPrediction);
    predictionLabels = input(abi::input::kPredictionLabels, perPrediction);
    predictionWeights = input(abi::input::kPredictionWeights,
                              perPrediction.with(b.getF32Type()));
  }
  if (!scoresOnlyExamples(task))
    labelCount = input(abi::input::kLabelCount, scalar);
  if (labelsExamples(task))
    exampleLabels = input(abi::input::kExampleLabels,
                          TensorType::get(examples, b.getI32Type()));
  if (task == Task::Regress)
    exampleValues = input(abi::input::kExampleValues,
                          TensorType::get(examples, b.getF32Type()));
  if (exampleLabels || exampleValues)
    exampleCount = input(abi::input::kExampleCount, scalar);
}

/// The type of `x` with another last dimension.
static TensorType withWidth(Tensor x, const Dim &width) {
  Shape shape = x.getShape();
  shape.back() = width;
  return x.getType().with(shape);
}

Tensor project(Tensor x, Tensor weight, Tensor bias, Layout layout) {
  bool transposed = layout == Layout::OutIn;
  return build<LinearOp>(x.getBuilder(),
                         withWidth(x, weight.getShape()[transposed ? 0 : 1]), x,
                         weight, bias, transposed);
}

Scope Scope::operator[](const Twine &child) const {
  Scope scope = *this;
  scope.path += (path.empty() ? child : "." + child).str();
  return scope;
}

StringRef Scope::shorten(StringRef name) const {
  auto [first, rest] = name.split('.');
  return first == base && !rest.empty() ? rest : name;
}

Builder &Scope::enter() const {
  Builder &b = model->getBuilder();
  b.setLoc(NameLoc::get(b.getStringAttr(shorten(path))));
  return b;
}

Tensor Scope::parameter(StringRef name, ArrayRef<Dim> shape,
                        StringRef distribution, double value,
                        ArrayRef<StringRef> others) const {
  Builder &b = enter();
  NamedAttrList attributes;
  attributes.set(kInit, b.getDictionaryAttr(b.getNamedAttr(
                            distribution, b.getF64FloatAttr(value))));
  Scope leaf = (*this)[name];
  SmallVector<StringRef> aliases;
  auto addAlias = [&](StringRef other) {
    if (!other.empty() && other != leaf.path && !is_contained(aliases, other))
      aliases.push_back(other);
  };
  addAlias(shorten(leaf.path));
  for (StringRef other : others) {
    addAlias(other);
    addAlias(shorten(other));
  }
  if (!aliases.empty())
    attributes.set(kAliases, b.getStrArrayAttr(aliases));
  return locate(model->argument(kParameter, leaf.path,
                                TensorType::get(shape, b.getF32Type()),
                                attributes),
                shorten(leaf.path));
}

Tensor Scope::weight(ArrayRef<Dim> shape, double deviation,
                     ArrayRef<StringRef> tied) const {
  return parameter("weight", shape, truncates ? "truncated_normal" : "normal",
                   deviation, tied);
}

Tensor Scope::glorotWeight(ArrayRef<Dim> shape) const {
  auto fans = static_cast<double>((shape[0] + shape[1]).getBound());
  return parameter("weight", shape, "uniform", std::sqrt(6 / fans), {});
}

Tensor Scope::frozenZeros(StringRef name, ArrayRef<Dim> shape) const {
  return stopGradient(parameter(name, shape, "constant", 0, {}));
}

Tensor Scope::bias(int64_t width, StringRef tied) const {
  return parameter("bias", Dim(width), "constant", 0, tied);
}

Tensor Scope::linear(Tensor x, int64_t width, double deviation, Layout layout,
                     bool hasBias) const {
  Shape shape{x.getShape().back(), width};
  if (layout == Layout::OutIn)
    std::ranges::reverse(shape);
  Tensor matrix = weight(shape, deviation);
  return project(x, matrix, hasBias ? bias(width) : Tensor(), layout);
}

Tensor Scope::layerNorm(Tensor x, double epsilon) const {
  auto oldName = [&](const char *name) {
    return path.ends_with(".LayerNorm") ? (*this)[name].path : "";
  };
  const Dim &width = x.getShape().back();
  Tensor scale =
      parameter("weight", width, "constant", 1, StringRef(oldName("gamma")));
  Tensor shift = bias(width.getBound(), oldName("beta"));
  return build<LayerNormOp>(enter(), x.getType(), x, scale, shift,
                            enter().getF64FloatAttr(epsilon));
}

Tensor Scope::rmsNorm(Tensor x, double epsilon, double gain) const {
  Tensor scale = parameter("weight", x.getShape().back(), "constant", gain, {});
  return build<RmsNormOp>(enter(), x.getType(), x, scale,
                          enter().getF64FloatAttr(epsilon));
}

template <typename Op, auto... Attributes>
static Tensor apply(Tensor x) {
  return build<Op>(x.getBuilder(), x.getType(), x, Attributes...);
}

Activation findActivation(const Config &config, std::string_view key,
                          const std::string &name) {
  static const std::map<std::string, Activation> activations{
      {"gelu", gelu},
      {"gelu_fast", apply<GeluOp, true>},
      {"gelu_new", apply<GeluOp, true>},
      {"gelu_pytorch_tanh", apply<GeluOp, true>},
      {"relu", relu},
      {"silu", apply<SiluOp>},
      {"swish", apply<SiluOp>},
      {"tanh", apply<TanhOp>},
  };
  if (!activations.contains(name))
    config.reject(
        key,
        fmt::format("is '{}', which is not supported. Choose from {}", name,
                    fmt::join(llvm::make_first_range(activations), ", ")));
  return activations.at(name);
}

Activation getActivation(const Config &config, std::string_view key,
                         std::string_view absent) {
  return findActivation(config, key, config.getString({key}, absent));
}

int64_t getHeads(const Config &config, Config::Names names, int64_t absent,
                 int64_t width) {
  int64_t heads = config.getCount(names, absent, kMostWidth);
  if (width % heads != 0)
    config.reject(*names.begin(),
                  fmt::format("is {}, which does not divide the width, {}",
                              heads, width));
  return heads;
}

Tensor positions(const Sequence &tokens) {
  return build<PositionsOp>(tokens.segments.getBuilder(),
                            tokens.inputIds.getType(), tokens.segments);
}

Tensor sinusoids(Tensor positions, int64_t width, int64_t span) {
  Tensor index = iota(positions.getBuilder(), Dim(width / 2), 0).f32();
  Tensor frequency = exp(index * (-std::log(1e4) / static_cast<double>(span)));
  Tensor angle =
      positions.f32().spread({positions.getShape()[0], width / 2}) * frequency;
  return concat({sin(angle), cos(angle)}, 1);
}

Tensor literal(Builder &b, ArrayRef<double> values, Type element) {
  return build<LiteralOp>(b, TensorType::get(Dim(std::ssize(values)), element),
                          values);
}

/// Builds an `Op` that takes one of the rows of each example.
template <typename Op>
static Tensor pickRows(Tensor x, const Sequence &tokens) {
  Shape shape = x.getShape();
  shape.front() = getSegmentsType(tokens).getCount();
  return build<Op>(x.getBuilder(), x.getType().with(shape), x, tokens.segments);
}

Tensor firstRows(Tensor x, const Sequence &tokens) {
  return pickRows<FirstRowsOp>(x, tokens);
}

Tensor lastRows(Tensor x, const Sequence &tokens) {
  return pickRows<LastRowsOp>(x, tokens);
}

Tensor dropout(Tensor x, Tensor keys, double rate) {
  if (rate == 0)
    return x;
  Builder &b = x.getBuilder();
  return build<DropoutOp>(b, x.getType(), x, keys, b.getF64FloatAttr(rate),
                          /*stream=*/IntegerAttr());
}

Tensor tanh(Tensor x) { return apply<TanhOp>(x); }
Tensor relu(Tensor x) { return apply<ReluOp>(x); }
Tensor gelu(Tensor x) { return apply<GeluOp, false>(x); }

Tensor layerBoundary(Tensor x) { return apply<LayerBoundaryOp>(x); }

Tensors split(Tensor x, int64_t count) {
  Builder &b = x.getBuilder();
  SmallVector<Type> pieces(
      count, withWidth(x, x.getShape().back().getBound() / count));
  return wrap(
      b, SplitOp::create(b, pieces, x.get(), x.getRank() - 1).getResults());
}

Tensor attention(Tensor query, Tensor key, Tensor value,
                 const Sequence &queries, const Sequence &keys,
                 const Attention &options) {
  Builder &b = query.getBuilder();
  bool drops = options.dropoutRate > 0;
  Type logSum = query.getType().with(Shape{options.heads, query.getShape()[0]});
  SmallVector<Value> extras;
  if (options.bias)
    extras.push_back(options.bias.get());
  if (drops)
    extras.push_back(queries.rowKeys.get());
  auto op = AttentionOp::create(
      b, query.getType(), logSum, query.get(), key.get(), value.get(),
      queries.segments.get(), keys.segments.get(), extras, options.heads,
      options.causal, b.getF64FloatAttr(options.scale),
      drops ? b.getF64FloatAttr(options.dropoutRate) : FloatAttr(),
      /*stream=*/IntegerAttr());
  return {b, op.getOutput()};
}

using runtime::SpecialTokens;

/// In the order of `kTokenNames`, each with its key in a config.
static constexpr std::array<std::pair<int32_t SpecialTokens::*, const char *>,
                            5>
    kSpecialTokens{{{&SpecialTokens::decoderStart, "decoder_start_token_id"},
                    {&SpecialTokens::begin, "bos_token_id"},
                    {&SpecialTokens::end, "eos_token_id"},
                    {&SpecialTokens::pad, "pad_token_id"},
                    {&SpecialTokens::forcedFirst, "forced_bos_token_id"}}};

SpecialTokens readSpecialTokens(const Config &config, int64_t vocabulary,
                                const SpecialTokens &absent) {
  SpecialTokens tokens;
  for (auto [field, key] : kSpecialTokens) {
    int64_t id = config.getIndex(key, absent.*field, vocabulary).value_or(-1);
    if (id >= vocabulary)
      config.reject(key, fmt::format("is missing, and its default of {} is "
                                     "outside the vocabulary",
                                     id));
    tokens.*field = static_cast<int32_t>(id);
  }
  return tokens;
}

void setSpecialTokens(Signature &model, SpecialTokens tokens) {
  Builder &b = model.getBuilder();
  NamedAttrList ids;
  for (auto [name, token] : llvm::zip_equal(kTokenNames, kSpecialTokens))
    if (tokens.*token.first >= 0)
      ids.set(name, b.getI64IntegerAttr(tokens.*token.first));
  model.getFunction()->getParentOp()->setAttr(
      kTokens, ids.getDictionary(b.getContext()));
}

void setEndToken(Signature &model, int64_t end, int64_t vocabulary) {
  if (end >= 0 && end < vocabulary)
    setSpecialTokens(model, {.end = static_cast<int32_t>(end)});
}

SpecialTokens getSpecialTokens(ModuleOp module) {
  SpecialTokens tokens;
  NamedAttrList ids(module->getAttrOfType<DictionaryAttr>(kTokens));
  for (auto [name, token] : llvm::zip_equal(kTokenNames, kSpecialTokens))
    if (auto id = cast_or_null<IntegerAttr>(ids.get(name)))
      tokens.*token.first = static_cast<int32_t>(id.getValue().getZExtValue());
  return tokens;
}

} // namespace cogway::models
