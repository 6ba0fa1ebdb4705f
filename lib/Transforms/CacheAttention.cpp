// Derives incremental decoding from a model that runs on whole contexts.

#include "lib/Transforms/Support.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway {
#define GEN_PASS_DEF_CACHEATTENTION
#include "Transforms/Passes.h.inc"

using train::Builder;
using train::TensorType;

static LogicalResult rename(Operation *op, ArrayRef<Symbol> olds,
                            const Symbol &to) {
  return replaceDims(op, [&](const Dim &dim) {
    return dim.substitute([&](const Symbol &symbol) {
      return llvm::is_contained(olds, symbol) ? to : symbol;
    });
  });
}

static SegmentsType getSegmentsType(Value segments) {
  return cast<SegmentsType>(segments.getType());
}

namespace {
/// What each value of `@decode` depends on.
class Dependences {
public:
  enum class Kind : uint8_t { Weights, Source, Tokens };

  explicit Dependences(const Signature &decode) {
    using namespace abi::input;
    std::vector<Port> inputs = decode.getArguments(kInput);
    auto find = [&](StringRef name) {
      auto port = std::ranges::find(inputs, name, &Port::name);
      return port == inputs.end() ? Value() : port->tensor.get();
    };
    bool translates = find(kTargetSegments) != nullptr;
    ids = find(translates ? kDecoderInputIds : kInputIds);
    segments = find(translates ? kTargetSegments : kSegments);
    for (const Port &input : inputs)
      kinds[input.tensor.get()] = Kind::Source;
    if (!ids || !segments)
      return;
    kinds[ids] = kinds[segments] = Kind::Tokens;
    isIncremental = typeOf(ids).getRank() == 1;
    for (Operation &op : decode.getFunction().front()) {
      Kind kind = getKind(&op);
      for (Value result : op.getResults())
        kinds[result] = kind;
      if (kind == Kind::Tokens || isa<func::ReturnOp>(op))
        isIncremental &= takesOneToken(&op);
    }
  }

  Kind getKind(Value value) const { return kinds.lookup(value); }

  /// A constant that has a row for each token belongs with the tokens.
  Kind getKind(Operation *op) const {
    Kind kind = Kind::Weights;
    for (Value operand : op->getOperands())
      kind = std::max(kind, getKind(operand));
    if (kind != Kind::Weights || isa<func::ReturnOp>(op))
      return kind;
    std::vector<Symbol> symbols = collectSymbols(op);
    if (symbols.empty())
      return Kind::Weights;
    return llvm::any_of(symbols,
                        [&](const Symbol &symbol) { return isRows(symbol); })
               ? Kind::Tokens
               : Kind::Source;
  }

  /// The sizes that become the number of hypotheses.
  std::array<Symbol, 2> getRowSymbols() const {
    SegmentsType type = getSegmentsType(segments);
    return {*type.getRows().getSymbol(), *type.getCount().getSymbol()};
  }

  /// The ids that are generated, and how they divide into examples.
  Value ids, segments;
  /// Whether a token's values need only the keys and values of earlier ones.
  bool isIncremental = false;

private:
  bool isRows(const Dim &dim) const {
    return dim.getSymbol() &&
           llvm::is_contained(getRowSymbols(), *dim.getSymbol());
  }

  bool takesOneToken(Operation *op) const {
    auto isTokens = [&](Value value) { return getKind(value) == Kind::Tokens; };
    if (auto attention = dyn_cast<AttentionOp>(op)) {
      bool isSelf = attention.getKeySegments() == segments;
      // A bias takes a query's position from the number of its keys.
      if (Value bias = attention.getBias();
          bias && (!isSelf || getKind(bias) != Kind::Weights))
        return false;
      return attention.getQuerySegments() == segments &&
             attention.getCausal() == isSelf &&
             attention.getLogSum().use_empty() && !attention.getKeyMask() &&
             isTokens(attention.getQuery()) &&
             isTokens(attention.getKey()) == isSelf &&
             isTokens(attention.getValue()) == isSelf;
    }
    if (isa<PositionsOp, LastRowsOp, func::ReturnOp>(op))
      return llvm::all_of(op->getOperands(), isTokens);

    std::optional<SmallVector<unsigned>> rowOperands = findRowOperands(op);
    auto hasRows = [&](Value value) {
      ArrayRef<Dim> shape = typeOf(value).getShape();
      return isRows(shape.front()) &&
             llvm::all_of(shape.drop_front(), [](const Dim &dim) {
               return dim.getStatic().has_value();
             });
    };
    return rowOperands && !isa<SizeOp>(op) &&
           llvm::all_of(op->getResults(), hasRows) &&
           llvm::all_of(op->getOpOperands(), [&](OpOperand &use) {
             return getKind(use.get()) ==
                    (llvm::is_contained(*rowOperands, use.getOperandNumber())
                         ? Kind::Tokens
                         : Kind::Weights);
           });
  }

  DenseMap<Value, Kind> kinds;
};

/// Writes `@extend` op by op, and makes `@decode` fill the caches on the way.
class Extender {
public:
  Extender(Signature &decode, const Dependences &dependences,
           const CacheAttentionOptions &options)
      : decode(decode), dependences(dependences), options(options),
        extend(decode.getFunction()->getParentOfType<ModuleOp>(),
               abi::entry::kExtend, decode.getFunction().getLoc()),
        b(extend.getBuilder()),
        hypotheses{abi::dimension::kHypotheses, options.hypotheses} {}

  LogicalResult run() {
    for (const Port &port : decode.getArguments(kParameter))
      map(port.tensor.get(),
          extend.argument(kParameter, port.name, port.tensor.getType(),
                          port.attributes.getValue()));
    map(dependences.ids, input(abi::input::kNewIds, hypotheses));
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(
             decode.getFunction().front().without_terminator())))
      if (dependences.getKind(op) != Dependences::Kind::Source &&
          failed(translate(op)))
        return failure();
    extend.addResult(
        kOutput, abi::output::kNextLogits,
        lookUp(decode.findResult(kOutput, abi::output::kNextLogits).get()));
    return success();
  }

private:
  void map(Value old, Tensor tensor) { mapping.map(old, tensor.get()); }
  Tensor lookUp(Value old) const { return {b, mapping.lookup(old)}; }

  Tensor input(StringRef name, const Dim &count) {
    return extend.argument(kInput, name,
                           TensorType::get(count, b.getI32Type()));
  }
  Value segments(StringRef name, const Dim &count, const Dim &rows,
                 const Dim &longest) {
    return extend
        .argument(kInput, name,
                  SegmentsType::get(b.getContext(), count, rows, longest))
        .get();
  }

  LogicalResult translate(Operation *op) {
    b.setLoc(op->getLoc());
    if (auto attention = dyn_cast<AttentionOp>(op))
      map(attention.getOutput(), attend(attention));
    else if (isa<PositionsOp>(op))
      map(op->getResult(0), input(abi::input::kNewPositions, hypotheses));
    else if (auto last = dyn_cast<LastRowsOp>(op))
      map(last, lookUp(last.getInput()));
    else
      return rename(b.clone(*op, mapping), dependences.getRowSymbols(),
                    hypotheses);
    return success();
  }

  /// Makes `@decode` store `rows` in a new cache, which it returns as `@extend`
  /// finds it.
  Tensor addCache(Value rows, const std::string &name) {
    Tensor stored(decode.getBuilder(), rows);
    stored.getBuilder().setLoc(b.getLoc());
    TensorType type = TensorType::get({options.rows, stored.getShape().back()},
                                      getMatrixElement(b, options.precision));
    decode.addResult(kUpdates, name,
                     scatter(decode.argument(kCache, name, type),
                             iota(stored.getBuilder(), stored.getShape()[0], 0),
                             stored.cast(type.getElement())));
    return extend.argument(kCache, name, type);
  }

  /// Each hypothesis attends to its own list of rows, or all the hypotheses of
  /// an example to its source.
  Tensor attend(AttentionOp op) {
    using namespace abi::input;
    bool isSelf = op.getKeySegments() == dependences.segments;
    SegmentsType keys = getSegmentsType(op.getKeySegments());
    Dim context = Symbol{abi::dimension::kContext,
                         options.hypotheses * keys.getLongest().getBound()};
    auto recall = [&](Value old, StringRef what) {
      std::string name = (what + Twine(attentions)).str();
      Tensor cache = addCache(old, name);
      if (!isSelf)
        return gather(cache, iota(b, keys.getRows(), 0));
      cache = scatter(cache, input(kNewRows, hypotheses),
                      lookUp(old).cast(cache.getElement()));
      extend.addResult(kUpdates, name, cache);
      return gather(cache, input(kContextRows, context));
    };
    Tensor key = recall(op.getKey(), abi::prefix::kKeys);
    Tensor value = recall(op.getValue(), abi::prefix::kValues);
    ++attentions;

    Tensor query = lookUp(op.getQuery());
    Dim beams = Symbol{abi::dimension::kBeams, options.hypotheses};
    Value querySegments =
        isSelf ? segments(kNewSegments, hypotheses, hypotheses, 1)
               : segments(kBeamSegments, keys.getCount(), hypotheses, beams);
    Value keySegments = isSelf ? segments(kContextSegments, hypotheses, context,
                                          keys.getLongest())
                               : segments(kSegments, keys.getCount(),
                                          keys.getRows(), keys.getLongest());
    SmallVector<Value> extras;
    if (op.getBias())
      extras.push_back(lookUp(op.getBias()).get());
    auto attention = AttentionOp::create(
        b, query.getType().with(op.getOutput().getType().getElement()),
        TensorType::get({op.getHeads(), hypotheses}, b.getF32Type()),
        query.get(), key.get(), value.get(), querySegments, keySegments, extras,
        op.getHeads(), /*causal=*/false, op.getScaleAttr(),
        /*rate=*/FloatAttr(), /*stream=*/IntegerAttr());
    return {b, attention.getOutput()};
  }

  Signature &decode;
  const Dependences &dependences;
  const CacheAttentionOptions &options;
  Signature extend;
  Builder &b;
  Symbol hypotheses;
  IRMapping mapping;
  int64_t attentions = 0;
};
} // namespace

static LogicalResult cacheAttention(func::FuncOp function,
                                    const CacheAttentionOptions &options) {
  // A training batch can have far more examples than it makes sense to keep
  // logits for.
  for (const Symbol &symbol : collectSymbols(function))
    if (symbol.name == abi::dimension::kExamples &&
        failed(rename(function, symbol,
                      {abi::dimension::kPrompts,
                       std::min(symbol.bound, options.hypotheses)})))
      return failure();

  // Its rate is 0 here, but it would still read the row keys.
  function.walk([](DropoutOp op) {
    op.replaceAllUsesWith(op.getInput());
    op.erase();
  });
  Signature decode(function);
  Dependences dependences(decode);
  if (!dependences.isIncremental)
    return success();
  return Extender(decode, dependences, options).run();
}

namespace {
struct CacheAttentionPass : impl::CacheAttentionBase<CacheAttentionPass> {
  using Base::Base;
  void runOnOperation() override {
    auto decode =
        getOperation().lookupSymbol<func::FuncOp>(abi::entry::kDecode);
    if (decode && failed(cacheAttention(decode, {rows, hypotheses, precision})))
      signalPassFailure();
  }
};
} // namespace

} // namespace cogway
