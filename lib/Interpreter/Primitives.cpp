#include "lib/Interpreter/Primitives.h"

#include "dialects/Train/Ops.h"
#include "dialects/Train/Random.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;
using namespace cogway::train;

namespace cogway::interpreter {

using Index = SmallVector<int64_t>;

int64_t getRowSize(const Array &array) {
  return llvm::product_of(ArrayRef(array.shape).drop_front());
}

/// Calls `visit` with each index of `array`, in row-major order, and its place
/// in that order.
template <typename Visit>
static void forEachIndex(const Array &array, const Visit &visit) {
  Index index(array.shape.size(), 0);
  for (size_t place = 0; place < array.elements.size(); ++place) {
    visit(index, place);
    for (int64_t dim = std::ssize(index) - 1; dim >= 0; --dim) {
      if (++index[dim] < array.shape[dim])
        break;
      index[dim] = 0;
    }
  }
}

/// The place in `array` of the element whose index along `dim` is `along(dim)`.
template <typename Along>
static int64_t locate(const Array &array, const Along &along) {
  int64_t place = 0;
  for (int64_t dim = 0; dim < std::ssize(array.shape); ++dim)
    place = place * array.shape[dim] + along(dim);
  return place;
}

//===----------------------------------------------------------------------===//
// Pointwise
//===----------------------------------------------------------------------===//

static uint32_t toBits(double integer) {
  return static_cast<uint32_t>(static_cast<int64_t>(integer));
}

using Formula = double (*)(const double *x);

/// Integer arithmetic wraps around, which unsigned numbers do in C++.
template <typename Arithmetic>
static Formula chooseArithmetic(Operation *op) {
  if (typeOf(op->getResult(0)).isFloat())
    return [](const double *x) { return Arithmetic()(x[0], x[1]); };
  return [](const double *x) -> double {
    return static_cast<int32_t>(Arithmetic()(toBits(x[0]), toBits(x[1])));
  };
}

#define FORMULA(expression)                                                    \
  Formula([](const double *x) -> double { return expression; })

static Formula findFormula(Operation *op) {
  return TypeSwitch<Operation *, Formula>(op)
      .Case([](NegOp) { return FORMULA(-x[0]); })
      .Case([](ExpOp) { return FORMULA(std::exp(x[0])); })
      .Case([](LogOp) { return FORMULA(std::log(x[0])); })
      .Case([](SqrtOp) { return FORMULA(std::sqrt(x[0])); })
      .Case([](TanhOp) { return FORMULA(std::tanh(x[0])); })
      .Case([](ErfOp) { return FORMULA(std::erf(x[0])); })
      .Case([](SigmoidOp) { return FORMULA(1 / (1 + std::exp(-x[0]))); })
      .Case([](StopGradientOp) { return FORMULA(x[0]); })
      .Case<AddOp>(chooseArithmetic<std::plus<>>)
      .Case<SubOp>(chooseArithmetic<std::minus<>>)
      .Case<MulOp>(chooseArithmetic<std::multiplies<>>)
      .Case([](DivOp) { return FORMULA(x[0] / x[1]); })
      .Case([](MaxOp) { return FORMULA(x[0] < x[1] ? x[1] : x[0]); })
      .Case([](MinOp) { return FORMULA(x[1] < x[0] ? x[1] : x[0]); })
      .Case([](AndOp) { return FORMULA(x[0] != 0 && x[1] != 0); })
      .Case([](HashOp) {
        return FORMULA(
            static_cast<int32_t>(mixBits(toBits(x[0]), toBits(x[1]))));
      })
      .Case([](CompareOp compare) -> Formula {
        return llvm::StringSwitch<Formula>(compare.getRelation())
            .Case("==", FORMULA(x[0] == x[1]))
            .Case("!=", FORMULA(x[0] != x[1]))
            .Case("<", FORMULA(x[0] < x[1]))
            .Case("<=", FORMULA(x[0] <= x[1]))
            .Case(">", FORMULA(x[0] > x[1]))
            .Case(">=", FORMULA(x[0] >= x[1]));
      })
      .Case([](SelectOp) { return FORMULA(x[0] != 0 ? x[1] : x[2]); })
      .Case([](CastOp cast) {
        return cast.getType().isFloat() ? FORMULA(x[0])
                                        : FORMULA(std::trunc(x[0]));
      })
      .Default(nullptr);
}

#undef FORMULA

static void map(Formula formula, Operands x, Array &y) {
  SmallVector<double> elements(x.size());
  for (size_t place = 0; place < y.elements.size(); ++place) {
    for (size_t operand = 0; operand < x.size(); ++operand)
      elements[operand] = x[operand]->elements[place];
    y.elements[place] = formula(elements.data());
  }
}

//===----------------------------------------------------------------------===//
// Movement
//===----------------------------------------------------------------------===//

/// Sets each element of `y` to that of `x` at the index `along(index, dim)`.
template <typename Along>
static void pull(const Array &x, Array &y, const Along &along) {
  forEachIndex(y, [&](const Index &index, size_t place) {
    y.elements[place] =
        x.elements[locate(x, [&](int64_t dim) { return along(index, dim); })];
  });
}

/// Dimension `i` of `x` is dimension `dims[i]` of `y`.
static void rearrange(const Array &x, const Axes &dims, Array &y) {
  pull(x, y, [&](const Index &index, int64_t dim) { return index[dims[dim]]; });
}

static void transpose(const Array &x, const Axes &dims, Array &y) {
  Axes inverse(dims.size());
  for (auto [to, from] : llvm::enumerate(dims))
    inverse[from] = static_cast<int64_t>(to);
  rearrange(x, inverse, y);
}

static void slice(const Array &x, int64_t cut, int64_t start, Array &y) {
  pull(x, y, [&](const Index &index, int64_t dim) {
    return index[dim] + (dim == cut ? start : 0);
  });
}

static void concatenate(Operands pieces, int64_t joint, Array &y) {
  int64_t start = 0;
  for (const Array *piece : pieces) {
    forEachIndex(*piece, [&](const Index &index, size_t place) {
      y.elements[locate(y, [&](int64_t dim) {
        return index[dim] + (dim == joint ? start : 0);
      })] = piece->elements[place];
    });
    start += piece->shape[joint];
  }
}

/// Calls `visit` with the place of each picked element in the table, and its
/// place among those picked.
template <typename Visit>
static void forEachPick(const Array &table, const Array &indices,
                        const Visit &visit) {
  int64_t size = getRowSize(table), place = 0;
  if (table.elements.empty())
    return;
  for (double index : indices.elements) {
    int64_t row =
        std::clamp<int64_t>(static_cast<int64_t>(index), 0, table.shape[0] - 1);
    for (int64_t column = 0; column < size; ++column)
      visit(row * size + column, place++);
  }
}

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

static void reduce(const Array &x, const Axes &dims, bool isSum, Array &y) {
  Axes kept = axes(0, std::ssize(x.shape));
  llvm::erase_if(kept,
                 [&](int64_t dim) { return llvm::is_contained(dims, dim); });
  llvm::fill(y.elements, isSum ? 0 : -std::numeric_limits<double>::infinity());
  forEachIndex(x, [&](const Index &index, size_t place) {
    double &total =
        y.elements[locate(y, [&](int64_t dim) { return index[kept[dim]]; })];
    total =
        isSum ? total + x.elements[place] : std::max(total, x.elements[place]);
  });
}

static void sumParts(const Array &x, Array &y) {
  int64_t rows = llvm::product_of(ArrayRef(x.shape).drop_back());
  int64_t parts = y.shape[0], columns = y.shape[1];
  for (int64_t row = 0; row < rows; ++row) {
    int64_t part = row / llvm::divideCeilSigned(rows, parts);
    for (int64_t column = 0; column < columns; ++column)
      y.elements[part * columns + column] += x.elements[row * columns + column];
  }
}

static void multiply(const Array &lhs, const Array &rhs, Array &y) {
  int64_t batches = llvm::product_of(ArrayRef(y.shape).drop_back(2));
  int64_t m = y.shape.end()[-2], n = y.shape.back(), k = lhs.shape.back();
  for (int64_t batch = 0; batch < batches; ++batch) {
    const double *a = lhs.elements.data() + batch * m * k;
    const double *b = rhs.elements.data() + batch * k * n;
    double *c = y.elements.data() + batch * m * n;
    for (int64_t i = 0; i < m; ++i)
      for (int64_t p = 0; p < k; ++p)
        for (int64_t j = 0; j < n; ++j)
          c[i * n + j] += a[i * k + p] * b[p * n + j];
  }
}

LogicalResult evaluatePrimitive(Operation *op, Operands x, const Sizes &sizes,
                                Array &y) {
  if (Formula formula = findFormula(op)) {
    map(formula, x, y);
    return success();
  }
  auto fill = [&](auto value) {
    llvm::fill(y.elements, static_cast<double>(value));
  };
  bool isKnown = true;
  TypeSwitch<Operation *>(op)
      .Case([&](ConstantOp op) { fill(op.getNumber()); })
      .Case([&](LiteralOp op) { y.elements = op.getValues(); })
      .Case([&](SizeOp op) { fill(evaluate(op.getOf().getValue(), sizes)); })
      .Case([&](StreamOp op) { fill(op.getStream().value_or(0)); })
      .Case([&](IotaOp op) {
        forEachIndex(y, [&, dim = op.getDim()](const Index &at, size_t place) {
          y.elements[place] = static_cast<double>(at[dim]);
        });
      })
      .Case([&](EvenSegmentsOp op) {
        int64_t length = evaluate(op.getType().getLongest(), sizes);
        forEachIndex(y, [&](const Index &at, size_t place) {
          y.elements[place] = static_cast<double>(at[0] * length);
        });
      })
      .Case<ReshapeOp, OffsetsOp, MarkOp, BarrierOp>(
          [&](auto) { y.elements = x[0]->elements; })
      .Case([&](BroadcastOp op) { rearrange(*x[0], op.getDims(), y); })
      .Case([&](TransposeOp op) { transpose(*x[0], op.getDims(), y); })
      .Case([&](SliceOp op) {
        slice(*x[0], op.getDim(), evaluate(op.getOffset(), sizes), y);
      })
      .Case([&](ConcatOp op) { concatenate(x, op.getDim(), y); })
      .Case([&](GatherOp) {
        forEachPick(*x[0], *x[1], [&](int64_t inTable, int64_t picked) {
          y.elements[picked] = x[0]->elements[inTable];
        });
      })
      .Case([&](ScatterOp) {
        y = *x[0];
        forEachPick(*x[0], *x[1], [&](int64_t inTable, int64_t picked) {
          y.elements[inTable] = x[2]->elements[picked];
        });
      })
      .Case([&](ScatterAddOp) {
        y = *x[0];
        forEachPick(*x[0], *x[1], [&](int64_t inTable, int64_t picked) {
          y.elements[inTable] += x[2]->elements[picked];
        });
      })
      .Case([&](ReduceOp op) { reduce(*x[0], op.getDims(), op.isSum(), y); })
      .Case([&](PartialSumOp) { sumParts(*x[0], y); })
      .Case([&](MatmulOp) { multiply(*x[0], *x[1], y); })
      .Default(
          [&](Operation *) { isKnown = succeeded(evaluateSparse(op, x, y)); });
  return success(isKnown);
}

} // namespace cogway::interpreter
