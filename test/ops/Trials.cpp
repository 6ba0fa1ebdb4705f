#include "test/ops/Trials.h"

#include "dialects/Train/Ops.h"
#include "runtime/Support/Error.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway::test {

std::string Trial::describe() const {
  std::vector<std::string> parts;
  for (const auto &[name, value] : sizes)
    parts.push_back(fmt::format("{} = {}", name, value));
  return llvm::join(parts, ", ");
}

double draw(std::mt19937 &random, double low, double high) {
  return low + (high - low) * std::ldexp(random(), -32);
}

static int64_t getBound(func::FuncOp function, const std::string &name) {
  if (auto bounds = function->getAttrOfType<DictionaryAttr>("case.bounds"))
    if (auto bound = bounds.getAs<IntegerAttr>(name))
      return bound.getInt();
  return Sizes{{"B", 3}, {"S", 17}, {"T", 130}}.at(name);
}

/// All at their bounds, all at 1, and then in different mixtures.
static std::vector<Sizes> chooseSizes(func::FuncOp function) {
  std::vector<Symbol> symbols = collectSymbols(function);
  std::vector<Sizes> choices;
  for (size_t round = 0; round < 6; ++round) {
    Sizes sizes;
    for (auto [index, symbol] : llvm::enumerate(symbols)) {
      int64_t bound = getBound(function, symbol.name);
      std::array values{bound, int64_t{1}, std::min<int64_t>(7, bound),
                        std::max<int64_t>(bound / 2 - 1, 1)};
      sizes[symbol.name] = values[round < 2 ? round : (round + index) % 4];
    }
    if (!llvm::is_contained(choices, sizes))
      choices.push_back(sizes);
  }
  return choices;
}

static ArrayAttr getLengths(func::FuncOp function, BlockArgument argument) {
  return function.getArgAttrOfType<ArrayAttr>(argument.getArgNumber(),
                                              "case.lengths");
}

/// One set of sizes for each list of lengths, or none if there are no segments.
static std::vector<Sizes> chooseRaggedSizes(func::FuncOp function) {
  std::vector<Sizes> choices;
  for (BlockArgument argument : function.getArguments()) {
    auto type = dyn_cast<SegmentsType>(argument.getType());
    if (!type)
      continue;
    ArrayAttr lists = getLengths(function, argument);
    choices.resize(lists.size());
    for (auto [sizes, list] : llvm::zip(choices, lists)) {
      Axes lengths = toIntegers(cast<ArrayAttr>(list));
      sizes[type.getCount().getSymbol()->name] = std::ssize(lengths);
      sizes[type.getRows().getSymbol()->name] = llvm::sum_of(lengths);
      sizes[type.getLongest().getSymbol()->name] = *llvm::max_element(lengths);
    }
  }
  return choices;
}

static std::vector<double> getNumbers(DictionaryAttr attributes,
                                      StringRef name) {
  std::vector<double> numbers;
  if (auto list = attributes ? attributes.getAs<ArrayAttr>(name) : nullptr)
    for (Attribute item : list)
      numbers.push_back(
          isa<FloatAttr>(item)
              ? cast<FloatAttr>(item).getValueAsDouble()
              : static_cast<double>(cast<IntegerAttr>(item).getInt()));
  return numbers;
}

static Array drawArray(std::mt19937 &random, Type type, const Sizes &sizes,
                       DictionaryAttr attributes = {}) {
  Type element = getStorageType(type).getElement();
  std::vector<double> values = getNumbers(attributes, "case.values");
  std::vector<double> range = getNumbers(attributes, "case.range");
  if (range.empty())
    range = element.isInteger(1)    ? std::vector<double>{0, 1}
            : element.isInteger(32) ? std::vector<double>{INT32_MIN, INT32_MAX}
                                    : std::vector<double>{-2, 2};

  Array array = interpreter::makeZeros(type, sizes);
  for (double &value : array.elements) {
    if (!values.empty())
      value = values[random() % values.size()];
    else if (element.isInteger())
      value = std::floor(draw(random, range[0], range[1] + 1));
    else
      value = draw(random, range[0], range[1]);
    if (element.isFloat())
      value = interpreter::roundTo(element, value);
  }
  return array;
}

static Array makeOffsets(ArrayAttr lengths) {
  Array offsets{{std::ssize(lengths) + 1}, {0}};
  for (int64_t length : toIntegers(lengths))
    offsets.elements.push_back(offsets.elements.back() +
                               static_cast<double>(length));
  return offsets;
}

std::vector<Trial> makeTrials(func::FuncOp function) {
  std::vector<Sizes> choices = chooseRaggedSizes(function);
  if (choices.empty())
    choices = chooseSizes(function);

  std::mt19937 random;
  std::vector<Trial> trials;
  for (auto [index, sizes] : llvm::enumerate(choices)) {
    Arrays inputs;
    for (BlockArgument argument : function.getArguments()) {
      if (ArrayAttr lists = getLengths(function, argument))
        inputs.push_back(makeOffsets(cast<ArrayAttr>(lists[index])));
      else
        inputs.push_back(
            drawArray(random, argument.getType(), sizes,
                      function.getArgAttrDict(argument.getArgNumber())));
    }
    for (Type result : function.getResultTypes())
      if (getStorageType(result).isFloat())
        inputs.push_back(drawArray(random, result, sizes));
    trials.push_back({sizes, std::move(inputs)});
  }
  return trials;
}

} // namespace cogway::test
