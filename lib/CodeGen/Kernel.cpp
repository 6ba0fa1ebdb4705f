#include "lib/CodeGen/Kernel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numeric>

using namespace mlir;

namespace cogway::codegen {

SmallVector<Value> toValues(ArrayRef<Lanes> list) {
  return llvm::map_to_vector(list, [](Lanes lanes) { return lanes.get(); });
}

static LanesList toLanes(Builder &b, ValueRange values) {
  return llvm::map_to_vector(values,
                             [&](Value value) { return Lanes(b, value); });
}

SmallVector<train::TensorType> Source::getBufferTypes() const {
  auto types = llvm::map_to_vector(body->getArguments(), train::typeOf);
  for (Value result : body->back().getOperands())
    types.push_back(train::typeOf(result));
  return types;
}

Kernel::Kernel(Builder &builder, const Source &source, StringRef name,
               TypeRange parameters, TypeRange results)
    : b(builder), source(source),
      function(func::FuncOp::create(b, name,
                                    b.getFunctionType(parameters, results))) {
  b.setInsertionPointToEnd(function.addEntryBlock());
}

void Kernel::bindArguments(Value dimensions, ValueRange addresses) {
  for (auto [address, type, alignment] :
       llvm::zip_equal(addresses, source.getBufferTypes(), source.alignments))
    buffers.emplace_back(b, address, type.getElement(), alignment);
  Memory values(b, dimensions, b.getI64Type());
  for (auto [index, symbol] : llvm::enumerate(source.symbols))
    sizes[symbol.name] = (values + static_cast<int64_t>(index)).loadInvariant();
}

void Kernel::expandOps(function_ref<Lanes(Operation *)> expand) {
  OpBuilder::InsertionGuard guard(b);
  function.walk([&](Operation *op) {
    b.setInsertionPoint(op);
    if (Lanes lanes = expand(op)) {
      op->getResult(0).replaceAllUsesWith(lanes.get());
      op->erase();
    }
  });
}

Memory Kernel::getInput(BlockArgument argument) const {
  return buffers[argument.getArgNumber()];
}

Memory Kernel::getOutput(size_t result) const {
  return buffers[getBody().getNumArguments() + result];
}

Value Kernel::getParameter(size_t index) const {
  return func::FuncOp(function).getArgument(index);
}

Lanes Kernel::size(const Dim &dim) const {
  Lanes sum = Lanes::constant(b, b.getI64Type(), 0);
  for (const Dim::Term &term : dim.getTerms()) {
    Lanes value = sum.like(static_cast<double>(term.coefficient));
    for (const train::Symbol &symbol : term.symbols)
      value = value * sizes.at(symbol.name);
    sum = sum + value;
  }
  return sum;
}

Lanes Kernel::number(double value) const {
  return Lanes::constant(b, b.getF32Type(), value);
}

Lanes Kernel::getIdentity(train::ReduceOp reduction) const {
  return reduction.getType().isFloat() ? number(reduction.getIdentity())
                                       : size(0).convert(b.getI32Type());
}

Lanes Kernel::laneNumbers(int64_t width) const {
  SmallVector<int32_t> numbers(width);
  std::iota(numbers.begin(), numbers.end(), 0);
  return {b, arith::ConstantOp::create(b, b.getI32VectorAttr(numbers))};
}

Lanes Kernel::firstLanes(Lanes count, int64_t width) const {
  return laneNumbers(width) < max(min(count, width), 0).convert(b.getI32Type());
}

Lanes Kernel::roundFor(Value value, Lanes lanes) const {
  Type element = train::typeOf(value).getElement();
  if (element.isF16())
    return lanes.convert(element).convert(lanes.getElement());
  return element.isBF16() ? roundToBF16(lanes) : lanes;
}

void Kernel::loop(Lanes begin, Lanes end, int64_t step,
                  function_ref<void(Lanes)> work) const {
  loop(begin, end, step, {}, [&](Lanes i, ArrayRef<Lanes>) {
    work(i);
    return LanesList();
  });
}

LanesList
Kernel::loop(Lanes begin, Lanes end, int64_t step, ArrayRef<Lanes> initial,
             function_ref<LanesList(Lanes, ArrayRef<Lanes>)> work) const {
  std::optional<int64_t> from = begin.getConstant(), to = end.getConstant();
  if (from && to && *to - *from <= step)
    return *to <= *from ? LanesList(initial) : work(begin, initial);

  // An empty body builder keeps upstream from adding a terminator.
  auto op = scf::ForOp::create(
      b, begin.get(), end.get(), begin.like(static_cast<double>(step)).get(),
      toValues(initial), [](OpBuilder &, Location, Value, ValueRange) {});
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToEnd(op.getBody());
  scf::YieldOp::create(b, toValues(work({b, op.getInductionVar()},
                                        toLanes(b, op.getRegionIterArgs()))));
  return toLanes(b, op.getResults());
}

LanesList Kernel::loopLanes(
    Lanes end, int64_t width, int64_t step, bool whole, ArrayRef<Lanes> initial,
    function_ref<LanesList(Lanes, Lanes, ArrayRef<Lanes>)> work) const {
  Lanes split = whole ? end : max(end + (step - width), 0) / step * step;
  LanesList carried =
      loop(size(0), split, step, initial, [&](Lanes i, ArrayRef<Lanes> values) {
        return work(i, Lanes(), values);
      });
  if (whole)
    return carried;
  return loop(split, end, step, carried, [&](Lanes i, ArrayRef<Lanes> values) {
    return work(i, firstLanes(end - i, width), values);
  });
}

void Kernel::loopLanes(Lanes end, int64_t width, bool whole,
                       function_ref<void(Lanes, Lanes)> work) const {
  loopLanes(end, width, width, whole, {},
            [&](Lanes i, Lanes mask, ArrayRef<Lanes>) {
              work(i, mask);
              return LanesList();
            });
}

void Kernel::when(Lanes condition, function_ref<void()> then,
                  function_ref<void()> otherwise) const {
  auto run = [](function_ref<void()> side) {
    if (side)
      side();
    return LanesList();
  };
  choose(condition, [&] { return run(then); }, [&] { return run(otherwise); });
}

LanesList Kernel::choose(Lanes condition, function_ref<LanesList()> then,
                         function_ref<LanesList()> otherwise) const {
  if (std::optional<int64_t> known = condition.getConstant())
    return *known ? then() : otherwise();
  auto emit = [&](function_ref<LanesList()> side) {
    return [this, side](OpBuilder &inside, Location) {
      OpBuilder::InsertionGuard guard(b);
      b.setInsertionPointToEnd(inside.getInsertionBlock());
      scf::YieldOp::create(b, toValues(side()));
    };
  };
  return toLanes(
      b, scf::IfOp::create(b, condition.get(), emit(then), emit(otherwise))
             .getResults());
}

Lanes pickLanes(Lanes lhs, Lanes rhs, ArrayRef<int64_t> lanes) {
  Builder &b = lhs.getBuilder();
  return {b, vector::ShuffleOp::create(b, lhs.get(), rhs.get(), lanes)};
}

Lanes extract(Lanes x, int64_t first, int64_t count) {
  Builder &b = x.getBuilder();
  if (count == 1)
    return {b, vector::ExtractOp::create(b, x.get(), first)};
  return pickLanes(x, x, train::axes(first, first + count));
}

Lanes join(ArrayRef<Lanes> scalars) {
  Builder &b = scalars.front().getBuilder();
  auto type =
      VectorType::get(std::ssize(scalars), scalars.front().getElement());
  return {b, vector::FromElementsOp::create(b, type, toValues(scalars))};
}

Lanes reduceLanes(Lanes x, function_ref<Lanes(Lanes, Lanes)> combine) {
  for (int64_t half = x.getWidth() / 2; half > 0; half /= 2)
    x = combine(extract(x, 0, half), extract(x, half, half));
  return x;
}

Lanes anyLane(Lanes mask) {
  Builder &b = mask.getBuilder();
  return {
      b, vector::ReductionOp::create(b, vector::CombiningKind::OR, mask.get())};
}

Lanes reinterpret(Lanes x, Type element) {
  Builder &b = x.getBuilder();
  int64_t bits = x.getWidth() * x.getElement().getIntOrFloatBitWidth();
  auto type = VectorType::get(bits / element.getIntOrFloatBitWidth(), element);
  return {b, vector::BitCastOp::create(b, type, x.get())};
}

Lanes callIntrinsic(StringRef name, ArrayRef<Lanes> operands) {
  Builder &b = operands.front().getBuilder();
  return {b, LLVM::CallIntrinsicOp::create(b, operands.front().get().getType(),
                                           b.getStringAttr(name),
                                           toValues(operands))
                 .getResult(0)};
}

int64_t getMultiple(const Dim &dim) {
  int64_t multiple = 0;
  for (const Dim::Term &term : dim.getTerms())
    multiple = std::gcd(multiple, term.coefficient);
  return multiple;
}

} // namespace cogway::codegen
