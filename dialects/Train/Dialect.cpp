// Registers the dialect, and holds what its types and ops share.

#include "dialects/Train/Ops.h"
#include "dialects/Train/Syntax.h"

#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/InliningUtils.h"
#include "llvm/ADT/TypeSwitch.h"

#include <set>

#include "Train/Dialect.cpp.inc"
#include "Train/Interfaces.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "Train/Attributes.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "Train/Types.cpp.inc"
#define GET_OP_CLASSES
#include "Train/Ops.cpp.inc"

using namespace mlir;

namespace cogway::train {

namespace {
struct Inliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;
  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
  bool isLegalToInline(Region *, Region *, bool, IRMapping &) const final {
    return true;
  }
};
} // namespace

void TrainDialect::initialize() {
  addAttributes<DimAttr>();
  addTypes<TensorType, SegmentsType>();
  addOperations<
#define GET_OP_LIST
#include "Train/Ops.cpp.inc"
      >();
  addInterfaces<Inliner>();
}

// ODS fixes the signature.
// NOLINTNEXTLINE(performance-unnecessary-value-param)
LogicalResult TensorType::verify(function_ref<InFlightDiagnostic()> error,
                                 Shape shape, Type element) {
  constexpr int64_t kMostElements = int64_t{1} << 44;
  if (!element.isF32() && !isHalf(element) && !element.isSignlessInteger(32) &&
      !element.isSignlessInteger(1))
    return error() << "elements must be f32, bf16, f16, i32 or i1, not "
                   << element;
  for (const Dim &dim : shape) {
    if (dim.isBounded() && dim.getBound() < (dim.getStatic() ? 1 : 0))
      return error() << "size " << dim.str() << " is not positive";
  }
  // One negative size makes an empty tensor, but two would multiply.
  if (llvm::count_if(shape, [](const Dim &dim) {
        return !dim.getStatic() && dim.isBounded() && dim.canBeNegative();
      }) > 1)
    return error() << "at most one size may be able to fall below 0";
  if (product(shape).getBound() > kMostElements)
    return error() << "a tensor may have at most 2^44 elements";
  return success();
}

int64_t TensorType::getElementBytes() const {
  return llvm::divideCeilSigned(getElement().getIntOrFloatBitWidth(), 8);
}

int64_t TensorType::getBytes() const {
  int64_t bytes = getElementBytes();
  for (const Dim &dim : getShape())
    bytes *= dim.getBound();
  return bytes;
}

TensorType getStorageType(Type type) {
  if (auto segments = dyn_cast<SegmentsType>(type))
    return TensorType::get({segments.getCount() + 1},
                           IntegerType::get(type.getContext(), 32));
  return cast<TensorType>(type);
}

LogicalResult replaceDims(Operation *root,
                          function_ref<Dim(const Dim &)> replace) {
  MLIRContext *context = root->getContext();
  bool valid = true;
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](TensorType type) {
    Shape shape;
    llvm::transform(type.getShape(), std::back_inserter(shape), replace);
    auto error = [&] { return emitError(root->getLoc()) << type << ": "; };
    valid =
        valid && succeeded(TensorType::verify(error, shape, type.getElement()));
    return valid ? type.with(shape) : type;
  });
  replacer.addReplacement([&](SegmentsType type) {
    return SegmentsType::get(context, replace(type.getCount()),
                             replace(type.getRows()),
                             replace(type.getLongest()));
  });
  replacer.addReplacement([&](DimAttr dim) {
    return DimAttr::get(context, replace(dim.getValue()));
  });
  replacer.recursivelyReplaceElementsIn(root, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
  return success(valid);
}

std::vector<Symbol> collectSymbols(Operation *root) {
  std::set<Symbol> symbols;
  (void)replaceDims(root, [&](const Dim &dim) {
    for (const Dim::Term &term : dim.getTerms())
      symbols.insert(term.symbols.begin(), term.symbols.end());
    return dim;
  });
  return {symbols.begin(), symbols.end()};
}

Axes toIntegers(ArrayAttr array) {
  Axes integers;
  for (auto element : array.getAsRange<IntegerAttr>())
    integers.push_back(element.getInt());
  return integers;
}

Tensors decompose(Builder &b, CompositeOp op) {
  Tensors results = op.decompose(wrap(b, op->getOperands()));
  for (auto [result, original] : llvm::zip_equal(results, op->getResults()))
    result = result.cast(typeOf(original).getElement());
  return results;
}

bool isConstant(Value value, double number) {
  auto constant = value.getDefiningOp<ConstantOp>();
  return constant && constant.getNumber() == number;
}

bool isViewOfArgument(Value value) {
  Operation *op = value.getDefiningOp();
  if (!op)
    return !isa<ChunkedOp>(value.getParentBlock()->getParentOp());
  return (op->hasTrait<View>() || isa<CastOp, ConcatOp>(op)) &&
         llvm::all_of(op->getOperands(), isViewOfArgument);
}

LogicalResult verifySameElements(Operation *op, TypeRange types) {
  for (Type type : types) {
    Type first = getStorageType(types.front()).getElement();
    Type element = getStorageType(type).getElement();
    if (element != first)
      return op->emitOpError() << "mixes " << first << " with " << element
                               << "; convert one with train.cast";
  }
  return success();
}

LogicalResult verifyAxes(Operation *op, ArrayRef<int64_t> dims,
                         TensorType type) {
  for (auto [index, dim] : llvm::enumerate(dims)) {
    if (dim < 0 || dim >= type.getRank())
      return op->emitOpError() << "names dimension " << dim
                               << " of a tensor of rank " << type.getRank();
    if (index && dim <= dims[index - 1])
      return op->emitOpError() << "dims must ascend, but are " << dims;
  }
  return success();
}

LogicalResult verifyPieces(Operation *op, TypeRange pieces, TensorType whole,
                           int64_t dim) {
  if (pieces.empty())
    return op->emitOpError("needs at least one piece");
  if (failed(verifyAxes(op, dim, whole)))
    return failure();
  Dim total;
  for (Type piece : pieces) {
    if (failed(verifyAxes(op, dim, getStorageType(piece))))
      return failure();
    total = total + getStorageType(piece).getShape()[dim];
  }
  if (total != whole.getShape()[dim])
    return op->emitOpError() << "pieces add up to " << total.str() << ", not "
                             << whole.getShape()[dim].str();
  return success();
}

LogicalResult verifyRankAtLeast(Operation *op, StringRef name, TensorType type,
                                int64_t rank) {
  if (type.getRank() < rank)
    return op->emitOpError() << name << " must have at least rank " << rank
                             << ", but has rank " << type.getRank();
  return success();
}

LogicalResult verifyShape(Operation *op, StringRef name, TensorType type,
                          ArrayRef<Dim> shape) {
  if (type.getShape() == shape)
    return success();
  InFlightDiagnostic error = op->emitOpError() << name << " must have shape [";
  llvm::interleave(
      shape, [&](const Dim &dim) { error << dim.str(); },
      [&] { error << ", "; });
  return error << "], but is " << type;
}

LogicalResult verifyDropoutRate(Operation *op, double rate) {
  if (rate >= 0 && rate < 1)
    return success();
  return op->emitOpError() << "rate must be at least 0 and below 1, but is "
                           << rate;
}

} // namespace cogway::train
