// The meaning of the primitives that make and read sparse messages.

#include "dialects/Train/Ops.h"
#include "lib/Interpreter/Primitives.h"

#include "llvm/ADT/TypeSwitch.h"

#include <bit>

using namespace mlir;
using namespace cogway::train;

namespace cogway::interpreter {

static int32_t getBits(double value) {
  return std::bit_cast<int32_t>(static_cast<float>(value));
}

static double getMagnitude(double value) { return getBits(value) & INT32_MAX; }

static void countAtLeast(CountAtLeastOp op, const Array &x, double low,
                         Array &y) {
  int64_t limits = y.shape[1];
  double step = std::ldexp(1, static_cast<int>(op.getShift()));
  for (auto [index, value] : llvm::enumerate(x.elements)) {
    double highest = std::floor((getMagnitude(value) - low) / step);
    if (highest >= 0)
      ++y.elements[index / op.getPart() * limits +
                   std::min(static_cast<int64_t>(highest), limits - 1)];
  }
  for (int64_t place = std::ssize(y.elements) - 1; place > 0; --place)
    if (place % limits != 0)
      y.elements[place - 1] += y.elements[place];
}

static void takeAtLeast(const Array &x, double threshold, Array &y) {
  int64_t entries = y.shape[2], taken = 0;
  int64_t ties = entries - llvm::count_if(x.elements, [&](double value) {
                   return getMagnitude(value) > threshold;
                 });
  for (auto [index, value] : llvm::enumerate(x.elements)) {
    double magnitude = getMagnitude(value);
    if (taken < entries &&
        (magnitude > threshold || (magnitude == threshold && ties-- > 0))) {
      y.elements[taken] = static_cast<double>(index);
      y.elements[entries + taken++] = getBits(value);
    }
  }
}

/// Calls `visit` with each element of `y` that is named, and the value for it.
static void forEachEntry(const Array &messages, Array &y,
                         function_ref<void(double &, float)> visit) {
  int64_t entries = messages.shape[2];
  for (int64_t rank = 0; rank < messages.shape[0]; ++rank) {
    const double *indices = messages.elements.data() + 2 * entries * rank;
    for (int64_t entry = 0; entry < entries; ++entry)
      if (auto index = static_cast<int64_t>(indices[entry]);
          index >= 0 && index < std::ssize(y.elements))
        visit(y.elements[index], std::bit_cast<float>(static_cast<int32_t>(
                                     indices[entries + entry])));
  }
}

LogicalResult evaluateSparse(Operation *op, Operands x, Array &y) {
  bool isKnown = true;
  TypeSwitch<Operation *>(op)
      .Case([&](CountAtLeastOp count) {
        countAtLeast(count, *x[0], x[1]->elements[0], y);
      })
      .Case([&](TakeAtLeastOp) { takeAtLeast(*x[0], x[1]->elements[0], y); })
      .Case([&](EraseOp) {
        y = *x[0];
        if (x[2]->elements[0] != 0)
          forEachEntry(*x[1], y, [](double &element, float) { element = 0; });
      })
      .Case([&](DensifyOp) {
        forEachEntry(*x[0], y, [](double &sum, float value) { sum += value; });
      })
      .Default([&](Operation *) { isKnown = false; });
  return success(isKnown);
}

} // namespace cogway::interpreter
