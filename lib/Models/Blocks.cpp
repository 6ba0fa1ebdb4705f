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

Batch::Batch(Signature &model) {
  Builder &b = model.getBuilder();
  auto input = [&](StringRef name, Type type) {
    return locate(model.argument(kInput, name, type), name);
  };
  Dim tokens = Symbol{abi::dimension::kTokens};
  Type perToken = TensorType::get(tokens, b.getI32Type());
  inputIds = input(abi::input::kInputIds, perToken);
  labels = input(abi::input::kLabels, perToken);
  segments =
      input(abi::input::kSegments,
            SegmentsType::get(b.getContext(), Symbol{abi::dimension::kExamples},
                              tokens, Symbol{abi::dimension::kLongest}));
  rowKeys = input(abi::input::kRowKeys, perToken);
  labelCount =
      input(abi::input::kLabelCount, TensorType::get({}, b.getF32Type()));
}

/// The type of `x` with another last dimension.
static TensorType withWidth(Tensor x, const Dim &width) {
  Shape shape = x.getShape();
  shape.back() = width;
  return x.getType().with(shape);
}

/// `bias` may be null.
static Tensor project(Tensor x, Tensor weight, Tensor bias, Layout layout) {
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

StringRef Scope::getShortPath() const {
  auto [first, rest] = StringRef(path).split('.');
  return first == base && !rest.empty() ? rest : StringRef(path);
}

Builder &Scope::enter() const {
  Builder &b = model->getBuilder();
  b.setLoc(NameLoc::get(b.getStringAttr(getShortPath())));
  return b;
}

Tensor Scope::parameter(StringRef name, ArrayRef<Dim> shape,
                        StringRef distribution, double value,
                        StringRef tied) const {
  Builder &b = enter();
  NamedAttrList attributes;
  attributes.set(kInit, b.getDictionaryAttr(b.getNamedAttr(
                            distribution, b.getF64FloatAttr(value))));
  Scope leaf = (*this)[name];
  SmallVector<StringRef> aliases;
  for (StringRef alias : {leaf.getShortPath(), tied})
    if (!alias.empty() && alias != leaf.path)
      aliases.push_back(alias);
  if (!aliases.empty())
    attributes.set(kAliases, b.getStrArrayAttr(aliases));
  return locate(model->argument(kParameter, leaf.path,
                                TensorType::get(shape, b.getF32Type()),
                                attributes),
                leaf.getShortPath());
}

Tensor Scope::weight(ArrayRef<Dim> shape, double deviation,
                     StringRef tied) const {
  return parameter("weight", shape, "normal", deviation, tied);
}

Tensor Scope::linear(Tensor x, int64_t width, double deviation,
                     Layout layout) const {
  Shape shape{x.getShape().back(), width};
  if (layout == Layout::OutIn)
    std::ranges::reverse(shape);
  Tensor matrix = weight(shape, deviation);
  return project(x, matrix, parameter("bias", Dim(width), "constant", 0),
                 layout);
}

Tensor Scope::layerNorm(Tensor x, double epsilon) const {
  Tensor scale = parameter("weight", x.getShape().back(), "constant", 1);
  Tensor shift = parameter("bias", x.getShape().back(), "constant", 0);
  return build<LayerNormOp>(enter(), x.getType(), x, scale, shift,
                            enter().getF64FloatAttr(epsilon));
}

template <typename Op, auto... Attributes>
static Tensor apply(Tensor x) {
  return build<Op>(x.getBuilder(), x.getType(), x, Attributes...);
}

Activation getActivation(const Config &config, std::string_view key,
                         std::string_view absent) {
  static const std::map<std::string, Activation> activations{
      {"gelu", apply<GeluOp, false>},
      {"gelu_fast", apply<GeluOp, true>},
      {"gelu_new", apply<GeluOp, true>},
      {"gelu_pytorch_tanh", apply<GeluOp, true>},
      {"relu", apply<ReluOp>},
      {"silu", apply<SiluOp>},
      {"swish", apply<SiluOp>},
      {"tanh", apply<TanhOp>},
  };
  std::string name = config.getString({key}, absent);
  if (!activations.contains(name))
    config.reject(
        key,
        fmt::format("is '{}', which is not supported. Choose from {}", name,
                    fmt::join(llvm::make_first_range(activations), ", ")));
  return activations.at(name);
}

Tensor positions(const Batch &batch) {
  return build<PositionsOp>(batch.segments.getBuilder(),
                            batch.inputIds.getType(), batch.segments);
}

Tensor dropout(Tensor x, const Batch &batch, double rate) {
  if (rate == 0)
    return x;
  Builder &b = x.getBuilder();
  return build<DropoutOp>(b, x.getType(), x, batch.rowKeys,
                          b.getF64FloatAttr(rate), /*stream=*/IntegerAttr());
}

Tensor layerBoundary(Tensor x) { return apply<LayerBoundaryOp>(x); }

Tensors split(Tensor x, int64_t count) {
  Builder &b = x.getBuilder();
  SmallVector<Type> pieces(
      count, withWidth(x, x.getShape().back().getBound() / count));
  return wrap(
      b, SplitOp::create(b, pieces, x.get(), x.getRank() - 1).getResults());
}

Tensor selfAttention(Tensor query, Tensor key, Tensor value, const Batch &batch,
                     const Attention &options) {
  Builder &b = query.getBuilder();
  bool drops = options.dropoutRate > 0;
  Type logSum = query.getType().with(Shape{options.heads, query.getShape()[0]});
  auto op = AttentionOp::create(
      b, query.getType(), logSum, query.get(), key.get(), value.get(),
      batch.segments.get(), batch.segments.get(),
      drops ? batch.rowKeys.get() : Value(), options.heads, options.causal,
      b.getF64FloatAttr(options.scale),
      drops ? b.getF64FloatAttr(options.dropoutRate) : FloatAttr(),
      /*stream=*/IntegerAttr());
  return {b, op.getOutput()};
}

void addCausalOutputs(Signature &model, const Batch &batch, Tensor hidden,
                      Tensor head) {
  Builder &b = model.getBuilder();
  Tensor logits = project(hidden, head, {}, Layout::OutIn);
  Tensor next = build<ShiftLabelsOp>(b, batch.labels.getType(), batch.labels,
                                     batch.segments);
  Tensor losses = build<CrossEntropyOp>(b, next.getType().with(b.getF32Type()),
                                        logits, next);
  model.addResult(kOutput, abi::output::kLoss,
                  sumAll(losses) / batch.labelCount);

  Shape shape = hidden.getShape();
  shape.front() = cast<SegmentsType>(batch.segments.get().getType()).getCount();
  Tensor last = build<LastRowsOp>(b, hidden.getType().with(shape), hidden,
                                  batch.segments);
  model.addResult(kOutput, abi::output::kNextLogits,
                  project(last, head, {}, Layout::OutIn));
}

} // namespace cogway::models
