#include "cogway/Interpreter/Interpreter.h"

#include "dialects/Train/Ops.h"
#include "lib/Interpreter/Primitives.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway::interpreter {

int64_t evaluate(const Dim &dim, const Sizes &sizes) {
  return dim
      .substitute([&](const Symbol &symbol) { return sizes.at(symbol.name); })
      .getBound();
}

static std::vector<int64_t> evaluateShape(Type type, const Sizes &sizes) {
  std::vector<int64_t> shape;
  for (const Dim &dim : getStorageType(type).getShape())
    shape.push_back(std::max<int64_t>(evaluate(dim, sizes), 0));
  return shape;
}

Array makeZeros(Type type, const Sizes &sizes) {
  std::vector<int64_t> shape = evaluateShape(type, sizes);
  return {shape, std::vector<double>(llvm::product_of(shape))};
}

double roundTo(Type element, double value) {
  APFloat number(value);
  bool losesInfo = false;
  number.convert(cast<FloatType>(element).getFloatSemantics(),
                 APFloat::rmNearestTiesToEven, &losesInfo);
  return number.convertToDouble();
}

static Array takeRows(const Array &whole, int64_t first, int64_t count) {
  auto begin = whole.elements.begin() + first * getRowSize(whole);
  Array part{whole.shape, {begin, begin + count * getRowSize(whole)}};
  part.shape[0] = count;
  return part;
}

namespace {
using Arrays = std::vector<Array>;

class Interpreter {
public:
  Interpreter(Sizes sizes, Rounding rounding)
      : sizes(std::move(sizes)), rounding(rounding) {}

  /// Replaces the block's arguments in `arrays` with what it yields.
  LogicalResult run(Block &block, Arrays &arrays) {
    define(block.getArguments(), std::move(arrays));
    for (Operation &op : block.without_terminator()) {
      Arrays results;
      if (failed(run(&op, results)))
        return failure();
      define(op.getResults(), std::move(results));
    }
    arrays = copyOperands(block.getTerminator());
    return success();
  }

private:
  void define(ValueRange names, Arrays arrays) {
    for (auto [name, array] : llvm::zip_equal(names, arrays))
      values[name] = std::move(array);
  }

  Arrays copyOperands(Operation *op) const {
    Arrays arrays;
    for (Value operand : op->getOperands())
      arrays.push_back(values.at(operand));
    return arrays;
  }

  LogicalResult run(Operation *op, Arrays &results) {
    if (auto chunked = dyn_cast<ChunkedOp>(op))
      return runChunks(chunked, results);
    if (auto fusion = dyn_cast<FusionOp>(op)) {
      results = copyOperands(op);
      return run(*fusion.getBody(), results);
    }

    // It is the only rank.
    if (isCollective(op) || isa<AwaitOp>(op)) {
      results = copyOperands(op);
      if (!llvm::equal(op->getOperandTypes(), op->getResultTypes()))
        return op->emitOpError(
            "needs other ranks, so it cannot be interpreted");
      return success();
    }

    auto refuse = [&] {
      return op->emitOpError("is not a primitive, so it cannot be interpreted");
    };
    if (!isa_and_present<TrainDialect>(op->getDialect()))
      return refuse();
    Value result = op->getResult(0);
    Array &array = results.emplace_back(makeZeros(result.getType(), sizes));
    SmallVector<const Array *> operands;
    for (Value operand : op->getOperands())
      operands.push_back(&values.at(operand));
    if (failed(evaluatePrimitive(op, operands, sizes, array)))
      return refuse();
    if (Type element = typeOf(result).getElement();
        rounding == Rounding::Halves && isHalf(element))
      for (double &value : array.elements)
        value = roundTo(element, value);
    return success();
  }

  LogicalResult runChunks(ChunkedOp op, Arrays &results) {
    Arrays inputs = copyOperands(op);
    int64_t count = op.getCarried();
    Arrays carried(inputs.end() - count, inputs.end());
    inputs.resize(inputs.size() - count);
    for (Value output : op.getOutputs().drop_back(count))
      results.push_back(makeZeros(output.getType(), sizes));

    Symbol chunk = *op.getChunk().getValue().getSymbol();
    int64_t rows = evaluate(op.getRows().getValue(), sizes);
    for (int64_t first = 0; first < rows; first += chunk.bound) {
      sizes[chunk.name] = std::min(chunk.bound, rows - first);
      Arrays arrays;
      for (const Array &input : inputs)
        arrays.push_back(takeRows(input, first, sizes[chunk.name]));
      llvm::append_range(arrays, carried);
      if (failed(run(*op.getBody(), arrays)))
        return failure();
      for (auto [result, part] : llvm::zip(results, arrays))
        llvm::copy(part.elements,
                   result.elements.begin() + first * getRowSize(result));
      carried.assign(arrays.end() - count, arrays.end());
    }
    llvm::append_range(results, carried);
    return success();
  }

  Sizes sizes;
  Rounding rounding;
  DenseMap<Value, Array> values;
};
} // namespace

static LogicalResult verifyCall(func::FuncOp function,
                                ArrayRef<Array> arguments, Sizes sizes) {
  function.walk([&](ChunkedOp op) {
    sizes.emplace(op.getChunk().getValue().getSymbol()->name, 0);
  });
  for (const Symbol &symbol : collectSymbols(function))
    if (!sizes.contains(symbol.name))
      return function.emitError()
             << "the size " << symbol.name << " has no value";
  if (arguments.size() != function.getNumArguments())
    return function.emitError() << "takes " << function.getNumArguments()
                                << " arguments, but got " << arguments.size();
  for (auto [array, argument] : llvm::zip(arguments, function.getArguments()))
    if (array.shape != evaluateShape(argument.getType(), sizes) ||
        std::ssize(array.elements) != llvm::product_of(array.shape))
      return emitError(argument.getLoc())
             << array.elements.size() << " elements of shape [" << array.shape
             << "] do not fit " << argument.getType();
  return success();
}

FailureOr<Arrays> interpret(func::FuncOp function, ArrayRef<Array> arguments,
                            const Sizes &sizes, Rounding rounding) {
  Arrays arrays = arguments;
  if (failed(verifyCall(function, arguments, sizes)) ||
      failed(Interpreter(sizes, rounding).run(function.front(), arrays)))
    return failure();
  return arrays;
}

} // namespace cogway::interpreter
