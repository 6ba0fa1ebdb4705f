#include "dialects/Train/Signature.h"

using namespace mlir;

namespace cogway::train {

static constexpr std::array kArgumentRoles{kInput, kParameter, kOptimizerState,
                                           kAccumulator, kCache};
static constexpr std::array kResultRoles{kOutput, kGradient, kUpdates, kSends};

static bool isRole(StringRef name) {
  return llvm::is_contained(kArgumentRoles, name) ||
         llvm::is_contained(kResultRoles, name);
}

static constexpr std::array<std::pair<StringRef, int64_t BlockPlace::*>, 4>
    kPlaceNumbers{{{"rows", &BlockPlace::rows},
                   {"index", &BlockPlace::index},
                   {"first", &BlockPlace::first},
                   {"step", &BlockPlace::step}}};

std::optional<BlockPlace> BlockPlace::read(Attribute attribute) {
  auto fields = dyn_cast_if_present<DictionaryAttr>(attribute);
  if (!fields || !fields.getAs<StringAttr>("of"))
    return std::nullopt;
  BlockPlace place{fields.getAs<StringAttr>("of").str()};
  for (auto [name, member] : kPlaceNumbers) {
    auto number = fields.getAs<IntegerAttr>(name);
    if (!number)
      return std::nullopt;
    place.*member = number.getValue().getSExtValue();
  }
  return place;
}

DictionaryAttr BlockPlace::write(MLIRContext *context) const {
  OpBuilder b(context);
  NamedAttrList fields;
  fields.set("of", b.getStringAttr(of));
  for (auto [name, member] : kPlaceNumbers)
    fields.set(name, b.getI64IntegerAttr(this->*member));
  return fields.getDictionary(context);
}

Port::Port(Tensor tensor, DictionaryAttr attributes)
    : tensor(tensor),
      attributes(attributes ? attributes
                            : DictionaryAttr::get(tensor.get().getContext())) {
  for (NamedAttribute attribute : this->attributes) {
    if (isRole(attribute.getName())) {
      role = attribute.getName();
      name = cast<StringAttr>(attribute.getValue());
    }
  }
}

Signature::Signature(func::FuncOp function)
    : function(function),
      builder(function.getLoc(), function.front().getTerminator()) {
  for (BlockArgument argument : function.getArguments()) {
    const Port &port = arguments.emplace_back(
        Tensor(builder, argument),
        function.getArgAttrDict(argument.getArgNumber()));
    byName[{port.role, port.name}] = port.tensor;
  }
  for (OpOperand &result : function.front().getTerminator()->getOpOperands())
    results.emplace_back(Tensor(builder, result.get()),
                         function.getResultAttrDict(result.getOperandNumber()));
}

static func::FuncOp createFunction(ModuleOp module, StringRef name,
                                   Location location) {
  auto b = Builder::atBlockEnd(location, module.getBody());
  auto function = func::FuncOp::create(b, name, b.getFunctionType({}, {}));
  b.setInsertionPointToEnd(function.addEntryBlock());
  func::ReturnOp::create(b);
  return function;
}

Signature::Signature(ModuleOp module, StringRef name, Location location)
    : Signature(createFunction(module, name, location)) {}

Signature::~Signature() {
  if (!changed)
    return;
  auto attributesOf = [](ArrayRef<Port> ports) {
    return llvm::map_to_vector(
        ports, [](const Port &port) { return port.attributes; });
  };
  Operation *terminator = function.front().getTerminator();
  terminator->setOperands(llvm::map_to_vector(
      results, [](const Port &port) { return port.tensor.get(); }));
  function.setFunctionType(builder.getFunctionType(
      function.front().getArgumentTypes(), terminator->getOperandTypes()));
  function.setAllArgAttrs(attributesOf(arguments));
  function.setAllResultAttrs(attributesOf(results));
}

static std::vector<Port> withRole(ArrayRef<Port> ports, StringRef role) {
  std::vector<Port> found;
  llvm::copy_if(ports, std::back_inserter(found),
                [&](const Port &port) { return port.role == role; });
  return found;
}

std::vector<Port> Signature::getArguments(StringRef role) const {
  return withRole(arguments, role);
}

Tensor Signature::findResult(StringRef role, StringRef name) const {
  for (const Port &port : results)
    if (port.role == role && port.name == name)
      return port.tensor;
  return {};
}

Tensor Signature::argument(StringRef role, StringRef name, Type type,
                           ArrayRef<NamedAttribute> more) {
  if (Tensor existing = byName.lookup({role, name}))
    return existing;
  NamedAttrList attributes(more);
  attributes.set(role, builder.getStringAttr(name));
  const Port &port = arguments.emplace_back(
      Tensor(builder, function.front().addArgument(type, builder.getLoc())),
      attributes.getDictionary(builder.getContext()));
  changed = true;
  return byName[{port.role, port.name}] = port.tensor;
}

void Signature::annotate(Tensor argument, StringRef name, Attribute value) {
  Port &port = arguments[cast<BlockArgument>(argument.get()).getArgNumber()];
  NamedAttrList attributes(port.attributes);
  if (value)
    attributes.set(name, value);
  else
    attributes.erase(name);
  port.attributes = attributes.getDictionary(builder.getContext());
  changed = true;
}

Tensor Signature::scalarInput(StringRef name) {
  return argument(kInput, name, TensorType::get({}, builder.getF32Type()));
}

void Signature::addResult(StringRef role, StringRef name, Tensor tensor) {
  results.emplace_back(tensor, builder.getDictionaryAttr(builder.getNamedAttr(
                                   role, builder.getStringAttr(name))));
  changed = true;
}

void Signature::setResult(StringRef role, StringRef name, Tensor tensor) {
  llvm::erase_if(results, [&](const Port &port) {
    return port.role == role && port.name == name;
  });
  addResult(role, name, tensor);
}

std::vector<Port> Signature::takeResults(StringRef role) {
  std::vector<Port> taken = withRole(results, role);
  llvm::erase_if(results, [&](const Port &port) { return port.role == role; });
  changed |= !taken.empty();
  return taken;
}

static LogicalResult expect(Operation *op, NamedAttribute attribute, bool holds,
                            StringRef form) {
  if (holds)
    return success();
  return emitError(op->getLoc())
         << attribute.getName().getValue() << " must be " << form << ", but is "
         << attribute.getValue();
}

static LogicalResult verifyNamed(Operation *op, NamedAttribute attribute,
                                 ArrayRef<llvm::StringLiteral> known) {
  if (!llvm::is_contained(known, attribute.getName().getValue()))
    return emitError(op->getLoc())
           << attribute.getName() << " is not an attribute that can stand here";
  auto text = dyn_cast<StringAttr>(attribute.getValue());
  return expect(op, attribute, text && !text.empty(), "a string");
}

static bool isFactor(Attribute attribute) {
  auto number = dyn_cast<FloatAttr>(attribute);
  return number && number.getValue().isFinite() &&
         number.getValueAsDouble() >= 0;
}

static bool isInitializer(Attribute attribute) {
  auto choice = dyn_cast<DictionaryAttr>(attribute);
  return choice && choice.size() == 1 &&
         isa<FloatAttr>(choice.begin()->getValue()) &&
         llvm::is_contained(std::array<StringRef, 4>{"normal",
                                                     "truncated_normal",
                                                     "uniform", "constant"},
                            choice.begin()->getName().getValue());
}

static bool isCount(Attribute attribute) {
  auto count = dyn_cast<DictionaryAttr>(attribute);
  if (!count || count.size() != 2)
    return false;
  auto from = count.getAs<IntegerAttr>("from");
  auto except = count.getAs<IntegerAttr>("except");
  return from && except && from.getValue().isIntN(31) &&
         except.getValue().isSignedIntN(32);
}

LogicalResult TrainDialect::verifyOperationAttribute(Operation *op,
                                                     NamedAttribute attribute) {
  if (attribute.getName() != kTokens)
    return verifyNamed(op, attribute, {kConfig, kFolder, kWholeBatch});
  auto tokens = dyn_cast<DictionaryAttr>(attribute.getValue());
  auto isToken = [](NamedAttribute token) {
    auto id = dyn_cast<IntegerAttr>(token.getValue());
    return id && id.getValue().isIntN(31) &&
           llvm::is_contained(kTokenNames, token.getName().getValue());
  };
  return expect(
      op, attribute, tokens && llvm::all_of(tokens, isToken),
      "ids for some of decoder_start, begin, end, pad and forced_first");
}

LogicalResult TrainDialect::verifyRegionArgAttribute(Operation *op, unsigned,
                                                     unsigned,
                                                     NamedAttribute attribute) {
  Attribute value = attribute.getValue();
  if (attribute.getName() == kInit)
    return expect(op, attribute, isInitializer(value),
                  "{normal = 0.02}, {uniform = 0.1} or {constant = 1.0}");
  if (attribute.getName() == kDecay)
    return expect(op, attribute, isa<BoolAttr>(value) || isFactor(value),
                  "true or false, or a number such as 0.1");
  if (attribute.getName() == kCounted)
    return expect(op, attribute, isCount(value), "{from = 0, except = -100}");
  if (attribute.getName() == kRateMultiplier)
    return expect(op, attribute, isFactor(value), "a number such as 0.5");
  if (attribute.getName() == kTable) {
    auto kind = dyn_cast<StringAttr>(value);
    return expect(op, attribute,
                  kind && (kind == kSparseTable || kind == kDistributedTable),
                  R"("sparse" or "distributed")");
  }
  if (attribute.getName() == kBlock)
    return expect(op, attribute, BlockPlace::read(value).has_value(),
                  "{of, rows, index, first, step}");
  if (attribute.getName() == kValues)
    return expect(op, attribute, isa<DenseF64ArrayAttr>(value), "array<f64>");
  if (attribute.getName() == kShardOf)
    return expect(op, attribute, isa<IntegerAttr>(value), "a number of rows");
  if (attribute.getName() == kPerRank || attribute.getName() == kFrozen)
    return expect(op, attribute, isa<UnitAttr>(value), "a bare name");
  if (attribute.getName() == kAliases) {
    auto list = dyn_cast<ArrayAttr>(value);
    return expect(op, attribute,
                  list && llvm::all_of(list, llvm::IsaPred<StringAttr>),
                  "a list of strings");
  }
  return verifyNamed(op, attribute, kArgumentRoles);
}

LogicalResult
TrainDialect::verifyRegionResultAttribute(Operation *op, unsigned, unsigned,
                                          NamedAttribute attribute) {
  return verifyNamed(op, attribute, kResultRoles);
}

} // namespace cogway::train
