#include "lib/CodeGen/Kernel.h"

#include "runtime/ABI/Kernel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numeric>

using namespace mlir;

namespace cogway::codegen {

namespace {
/// The kernel ABI's parameters.
enum Parameter : uint8_t {
  Buffers,
  Dimensions,
  Scalars,
  Scratch,
  Workers,
  Workgroup
};
} // namespace

static SmallVector<Value> toValues(ArrayRef<Lanes> list) {
  return llvm::map_to_vector(list, [](Lanes lanes) { return lanes.get(); });
}

static LanesList toLanes(Builder &b, ValueRange values) {
  return llvm::map_to_vector(values,
                             [&](Value value) { return Lanes(b, value); });
}

static Type widen(Type element, int64_t width) {
  return width == 1 ? element : VectorType::get(width, element);
}

Type Memory::getStored() const {
  if (element.isBF16())
    return builder->getI16Type();
  return element.isInteger(1) ? builder->getI8Type() : element;
}

Memory Memory::operator+(Lanes offset) const {
  if (offset.getConstant() == 0)
    return *this;
  Type type = widen(pointer.getType(), offset.getWidth());
  return {*builder,
          LLVM::GEPOp::create(*builder, type, getStored(), pointer,
                              ValueRange(offset.get())),
          element};
}

Memory Memory::operator+(int64_t offset) const {
  return *this + Lanes::constant(*builder, builder->getI64Type(),
                                 static_cast<double>(offset));
}

Lanes Memory::decode(Value stored) const {
  Lanes value(*builder, stored);
  if (element.isBF16())
    return (value.convert(builder->getI32Type()) << 16)
        .bitcast(builder->getF32Type());
  return element.isInteger(1) ? unequal(value, 0) : value;
}

Lanes Memory::load(int64_t width, Lanes mask) const {
  Builder &b = *builder;
  Type type = widen(getStored(), width);
  unsigned alignment = getStored().getIntOrFloatBitWidth() / 8;
  bool gathers = isa<VectorType>(pointer.getType());
  if (width == 1 || (!mask && !gathers))
    return decode(LLVM::LoadOp::create(b, type, pointer, alignment));

  Value zeros = Lanes::constant(b, getStored(), 0).splat(width).get();
  if (!mask)
    mask = Lanes::constant(b, b.getI1Type(), 1).splat(width);
  if (gathers)
    return decode(LLVM::masked_gather::create(b, type, pointer, mask.get(),
                                              zeros, alignment));
  return decode(LLVM::MaskedLoadOp::create(b, type, pointer, mask.get(), zeros,
                                           alignment));
}

Lanes Memory::loadInvariant() const {
  auto load = LLVM::LoadOp::create(*builder, getStored(), pointer);
  load.setInvariant(true);
  return decode(load);
}

void Memory::store(Lanes value, Lanes mask) const {
  Builder &b = *builder;
  if (element.isBF16())
    value = value.bitcast(b.getI32Type()) >> 16;
  value = value.convert(getStored());
  unsigned alignment = getStored().getIntOrFloatBitWidth() / 8;
  if (mask)
    LLVM::MaskedStoreOp::create(b, value.get(), pointer, mask.get(), alignment);
  else
    LLVM::StoreOp::create(b, value.get(), pointer, alignment);
}

void Memory::prefetch() const {
  LLVM::Prefetch::create(*builder, pointer, /*rw=*/0, /*hint=*/3, /*cache=*/1);
}

Kernel::Kernel(Builder &builder, StringRef name, Block &body,
               ArrayRef<train::Symbol> symbols, const Target &target)
    : b(builder), body(body), target(target) {
  Type pointer = b.getType<LLVM::LLVMPointerType>(), i64 = b.getI64Type();
  function = func::FuncOp::create(
      b, name,
      b.getFunctionType({pointer, pointer, pointer, pointer, i64, i64}, i64));
  b.setInsertionPointToEnd(function.addEntryBlock());

  for (Value tensor :
       llvm::concat<Value>(SmallVector<Value>(body.getArguments()),
                           SmallVector<Value>(getResults()))) {
    Value slot =
        LLVM::GEPOp::create(b, pointer, pointer, function.getArgument(Buffers),
                            LLVM::GEPArg(static_cast<int32_t>(buffers.size())));
    buffers.emplace_back(b, LLVM::LoadOp::create(b, pointer, slot),
                         train::typeOf(tensor).getElement());
  }
  Memory dimensions(b, function.getArgument(Dimensions), i64);
  for (auto [index, symbol] : llvm::enumerate(symbols))
    sizes[symbol.name] = (dimensions + static_cast<int64_t>(index)).load();
}

Memory Kernel::getInput(BlockArgument argument) const {
  return buffers[argument.getArgNumber()];
}

Memory Kernel::getOutput(size_t result) const {
  return buffers[body.getNumArguments() + result];
}

Value Kernel::getParameter(unsigned index) const {
  return func::FuncOp(function).getArgument(index);
}

Lanes Kernel::getScalar(int64_t index) const {
  return (Memory(b, getParameter(Scalars), b.getI32Type()) + index)
      .loadInvariant();
}

Lanes Kernel::getWorkers() const { return {b, getParameter(Workers)}; }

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

Lanes Kernel::laneNumbers(int64_t width) const {
  SmallVector<int32_t> numbers(width);
  std::iota(numbers.begin(), numbers.end(), 0);
  return {b, arith::ConstantOp::create(b, b.getI32VectorAttr(numbers))};
}

Lanes Kernel::firstLanes(Lanes count, int64_t width) const {
  return laneNumbers(width) < max(min(count, width), 0).convert(b.getI32Type());
}

Memory Kernel::allocate(int64_t count) {
  Memory start =
      Memory(b, getParameter(Scratch), b.getF32Type()) + scratchBytes / 4;
  scratchBytes += roundUp(count * 4, abi::kAlignment);
  return start;
}

void Kernel::forWorkgroup(Lanes count, function_ref<void(Lanes)> work) {
  Lanes id(b, getParameter(Workgroup));
  when((id >= 0) & (id < count), [&] { work(id); });
  func::ReturnOp::create(b, count.get());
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
  auto op = scf::ForOp::create(b, begin.get(), end.get(), size(step).get(),
                               toValues(initial),
                               [](OpBuilder &, Location, Value, ValueRange) {});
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

bool isMultiple(const Dim &dim, int64_t factor) {
  return llvm::all_of(dim.getTerms(), [&](const Dim::Term &term) {
    return term.coefficient % factor == 0;
  });
}

} // namespace cogway::codegen
