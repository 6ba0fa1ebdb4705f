#include "dialects/Train/Syntax.h"

#include "dialects/Train/Types.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"

using namespace mlir;

namespace cogway::train {

/// factor ::= integer | name (`:` bound)?
static ParseResult parseFactor(AsmParser &parser, Dim &factor) {
  SMLoc location = parser.getCurrentLocation();
  int64_t number = 0;
  if (OptionalParseResult parsed = parser.parseOptionalInteger(number);
      parsed.has_value()) {
    factor = number;
    return *parsed;
  }
  StringRef name;
  if (parser.parseOptionalKeyword(&name))
    return parser.emitError(location, "expected a size, such as 768 or T");
  if (succeeded(parser.parseOptionalColon())) {
    if (parser.parseInteger(number))
      return failure();
    if (number < 1)
      return parser.emitError(location, "a bound must be positive");
  }
  factor = Symbol{name.str(), number};
  return success();
}

/// dim ::= factor (`*` factor)* ((`+` | `-`) dim)?
static ParseResult parseDim(AsmParser &parser, Dim &dim) {
  dim = 0;
  for (int64_t sign = 1;;) {
    Dim term = sign;
    do {
      Dim factor;
      if (parseFactor(parser, factor))
        return failure();
      term = term * factor;
    } while (succeeded(parser.parseOptionalStar()));
    dim = dim + term;
    if (succeeded(parser.parseOptionalPlus()))
      sign = 1;
    else if (succeeded(parser.parseOptionalMinus()))
      sign = -1;
    else
      return success();
  }
}

static ParseResult parseDims(AsmParser &parser, AsmParser::Delimiter delimiter,
                             Shape &dims) {
  return parser.parseCommaSeparatedList(
      delimiter, [&] { return parseDim(parser, dims.emplace_back()); });
}

static Type parseTensor(AsmParser &parser) {
  SMLoc location = parser.getCurrentLocation();
  Type element;
  Shape shape;
  if (parser.parseType(element))
    return {};
  // A full type or an alias of one.
  if (isa<TensorType, SegmentsType>(element))
    return element;
  if (parseDims(parser, AsmParser::Delimiter::Square, shape))
    return {};
  return parser.getChecked<TensorType>(location, parser.getContext(), shape,
                                       element);
}

static void printTensor(AsmPrinter &printer, TensorType type) {
  printer << type.getElement() << '[';
  llvm::interleaveComma(type.getShape(), printer.getStream());
  printer << ']';
}

Attribute DimAttr::parse(AsmParser &parser, Type) {
  Dim dim;
  if (parser.parseLess() || parseDim(parser, dim) || parser.parseGreater())
    return {};
  return get(parser.getContext(), dim);
}

void DimAttr::print(AsmPrinter &printer) const {
  printer.getStream() << '<' << getValue() << '>';
}

Type TensorType::parse(AsmParser &parser) {
  if (parser.parseLess())
    return {};
  Type type = parseTensor(parser);
  return !type || parser.parseGreater() ? Type() : type;
}

void TensorType::print(AsmPrinter &printer) const {
  printer << '<';
  printTensor(printer, *this);
  printer << '>';
}

Type SegmentsType::parse(AsmParser &parser) {
  SMLoc location = parser.getCurrentLocation();
  Shape dims;
  if (parseDims(parser, AsmParser::Delimiter::LessGreater, dims))
    return {};
  if (dims.size() != 3) {
    parser.emitError(location, "segments have three sizes: the examples, the "
                               "rows and the longest example");
    return {};
  }
  return get(parser.getContext(), dims[0], dims[1], dims[2]);
}

void SegmentsType::print(AsmPrinter &printer) const {
  printer.getStream() << '<' << getCount() << ", " << getRows() << ", "
                      << getLongest() << '>';
}

/// Parses one type, or a list in parentheses.
static ParseResult parseTypes(AsmParser &parser, SmallVectorImpl<Type> &types) {
  auto parseOne = [&]() -> ParseResult {
    types.push_back(succeeded(parser.parseOptionalKeyword("segments"))
                        ? SegmentsType::parse(parser)
                        : parseTensor(parser));
    return success(static_cast<bool>(types.back()));
  };
  if (failed(parser.parseOptionalLParen()))
    return parseOne();
  if (succeeded(parser.parseOptionalRParen()))
    return success();
  return failure(parser.parseCommaSeparatedList(parseOne) ||
                 parser.parseRParen());
}

static void printTypes(AsmPrinter &printer, TypeRange types, bool bare) {
  printer << (bare ? "" : "(");
  llvm::interleaveComma(types, printer, [&](Type type) {
    if (auto segments = dyn_cast<SegmentsType>(type))
      segments.print(printer << "segments");
    else
      printTensor(printer, cast<TensorType>(type));
  });
  printer << (bare ? "" : ")");
}

/// Upstream would keep a misspelt attribute and drop a mistyped one, and the op
/// would silently do something else. Notes from one pass to another start with
/// `cogway.`.
static ParseResult parseAttributes(OpAsmParser &parser, OperationState &state) {
  SMLoc location = parser.getCurrentLocation();
  auto error = [&] {
    return parser.emitError(location) << "'" << state.name << "' ";
  };
  if (parser.parseOptionalAttrDict(state.attributes))
    return failure();
  for (NamedAttribute attribute : state.attributes)
    if (!llvm::is_contained(state.name.getAttributeNames(),
                            attribute.getName()) &&
        !attribute.getName().strref().starts_with("cogway."))
      return error() << "has no attribute " << attribute.getName();
  return state.name.verifyInherentAttrs(state.attributes, error);
}

ParseResult parseOp(OpAsmParser &parser, OperationState &state,
                    bool hasRegion) {
  SmallVector<OpAsmParser::UnresolvedOperand> operands;
  SmallVector<Type> types;
  SMLoc location = parser.getCurrentLocation();
  if (parser.parseOperandList(operands) || parseAttributes(parser, state) ||
      parser.parseColon() || parseTypes(parser, types))
    return failure();
  if (succeeded(parser.parseOptionalArrow())) {
    if (parseTypes(parser, state.types))
      return failure();
  } else if (types.size() == 1) {
    Type type = types.front();
    types.assign(operands.size(), type);
    if (!state.name.hasTrait<OpTrait::ZeroResults>())
      state.addTypes(type);
  }
  return failure(
      parser.resolveOperands(operands, types, location, state.operands) ||
      (hasRegion && parser.parseRegion(*state.addRegion())));
}

void printOp(OpAsmPrinter &printer, Operation *op) {
  if (op->getNumOperands())
    printer << ' ' << op->getOperands();
  if (DictionaryAttr attributes = op->getAttrDictionary();
      !attributes.empty()) {
    printer << " {";
    llvm::interleaveComma(attributes, printer, [&](NamedAttribute attribute) {
      printer << attribute.getName().getValue();
      if (isa<UnitAttr>(attribute.getValue()))
        return;
      printer << " = ";
      // As an array element, a number prints its type only if it must.
      std::string text;
      llvm::raw_string_ostream(text)
          << ArrayAttr::get(op->getContext(), attribute.getValue());
      printer << StringRef(text).drop_front().drop_back();
    });
    printer << '}';
  }

  printer << " : ";
  SmallVector<Type> types(op->getOperandTypes());
  llvm::append_range(types, op->getResultTypes());
  if (!types.empty() && llvm::all_equal(types) && op->getNumResults() <= 1) {
    printTypes(printer, types.front(), /*bare=*/true);
  } else {
    printTypes(printer, op->getOperandTypes(), /*bare=*/false);
    if (op->getNumResults())
      printTypes(printer << " -> ", op->getResultTypes(),
                 /*bare=*/op->getNumResults() == 1);
  }
  for (Region &region : op->getRegions()) {
    printer << ' ';
    printer.printRegion(region);
  }
}

} // namespace cogway::train
