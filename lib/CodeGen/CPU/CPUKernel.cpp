#include "lib/CodeGen/CPU/CPUKernel.h"

#include "lib/CodeGen/Skeletons.h"
#include "runtime/ABI/Kernel.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

using namespace mlir;
using namespace cogway::train;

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

static SmallVector<Type> getParameterTypes(Builder &b) {
  Type pointer = b.getType<LLVM::LLVMPointerType>(), i64 = b.getI64Type();
  return {pointer, pointer, pointer, pointer, i64, i64};
}

CPUKernel::CPUKernel(Builder &builder, const Source &source)
    : Kernel(builder, source, source.name, getParameterTypes(builder),
             builder.getI64Type()),
      machine(*source.machine) {
  Value table = getParameter(Buffers);
  Type pointer = table.getType();
  SmallVector<Value> addresses;
  for (size_t index : llvm::seq(source.alignments.size()))
    addresses.push_back(LLVM::LoadOp::create(
        b, pointer,
        LLVM::GEPOp::create(b, pointer, pointer, table,
                            LLVM::GEPArg(static_cast<int32_t>(index)))));
  bindArguments(getParameter(Dimensions), addresses);
}

Lanes CPUKernel::getScalar(int64_t index) const {
  return (Memory(b, getParameter(Scalars), b.getI32Type()) + index)
      .loadInvariant();
}

Lanes CPUKernel::getWorkers() const { return {b, getParameter(Workers)}; }

Memory CPUKernel::allocate(int64_t count) {
  Memory start =
      Memory(b, getParameter(Scratch), b.getF32Type()) + scratchBytes / 4;
  scratchBytes += roundUp(count * 4, abi::kAlignment);
  return start;
}

RowLayout CPUKernel::layOutRows(const RowWork &work) const {
  // Enough elements that claiming a workgroup costs nothing.
  constexpr int64_t kElements = 16384;
  int64_t columns = std::max<int64_t>(work.columns, 1);
  return {.width = getLoopLanes(),
          .rows = std::max<int64_t>(1, kElements / columns),
          .columns = work.reducesRows ? columns : kElements,
          .spills = true};
}

ScatterLayout CPUKernel::layOutScatter(const Dim &rows, int64_t columns) const {
  return {.owners = min(getWorkers(), size(rows)),
          .mostOwners = rows.getBound(),
          .width = getLoopLanes(),
          .team = 1,
          .columns = columns};
}

void CPUKernel::forEachMatch(Lanes count, function_ref<Lanes(Lanes)> matches,
                             function_ref<void(ArrayRef<Lanes>, Lanes)> work) {
  loop(size(0), count, 1,
       [&](Lanes i) { when(matches(i), [&] { work(i, size(1)); }); });
}

Lanes CPUKernel::roundToBF16(Lanes x) const {
  if (hasBF16Instructions())
    return (x.convert(b.getBF16Type())
                .bitcast(b.getI16Type())
                .convert(b.getI32Type())
            << 16)
        .bitcast(x.getElement());
  // Here LLVM would call a library for each lane.
  Lanes bits = x.bitcast(b.getI32Type());
  Lanes nearestEven = bits + 0x7fff + ((bits >> 16) & 1);
  return (select(unequal(x, x), 0x7fc00000, nearestEven) & 0xffff0000U)
      .bitcast(x.getElement());
}

/// `exp(x)`, or else `2^x`, in half the instructions of upstream's expansion.
/// Results below the smallest normal number are exactly zero.
static Lanes expandPower(Lanes x, bool isNatural) {
  // The power is 2^n * exp(r), where n is an integer and r is small. Adding
  // 1.5 * 2^23 rounds, and leaves the biased exponent of 2^n in the low bits.
  constexpr double kRounder = 0x1.8p23 + 127;
  constexpr double kLn2High = 0x1.63p-1;
  // Minimax on |r| <= ln(2) / 2, with a relative error below 2e-7.
  std::array coefficients{0.008290315, 0.04189793, 0.16667636,
                          0.4999915,   0.9999997,  1.0};
  Lanes rounded, r;
  if (isNatural) {
    x = min(max(x, -88), 89);
    rounded = fma(x, x.like(std::numbers::log2e), x.like(kRounder));
    Lanes n = rounded - kRounder;
    r = fma(n, x.like(kLn2High - std::numbers::ln2),
            fma(n, x.like(-kLn2High), x));
  } else {
    x = min(max(x, -127), 128);
    rounded = x + kRounder;
    r = x - (rounded - kRounder);
    for (auto [power, coefficient] :
         llvm::enumerate(llvm::reverse(coefficients)))
      coefficient *= std::pow(std::numbers::ln2, power);
  }
  Type i32 = x.getBuilder().getI32Type();
  return evaluate(r, coefficients) *
         (rounded.bitcast(i32) << 23).bitcast(x.getElement());
}

// These two stand in for F16C's instructions, which the oldest CPUs lack.

static Lanes widenF16(Lanes x) {
  constexpr int32_t kBiasGap = (127 - 15) << 23;
  Builder &b = x.getBuilder();
  Lanes bits = x.bitcast(b.getI16Type()).convert(b.getI32Type());
  Lanes size = bits & 0x7fff;
  Lanes normal =
      (size << 13) + select(size < 0x7c00, size.like(kBiasGap), 2 * kBiasGap);
  Lanes tiny = (size.convert(b.getF32Type()) * 0x1p-24).bitcast(b.getI32Type());
  return (select(size < 0x400, tiny, normal) | (bits & 0x80000000U))
      .bitcast(b.getF32Type());
}

static Lanes narrowToF16(Lanes x) {
  Builder &b = x.getBuilder();
  Lanes bits = x.bitcast(b.getI32Type()), size = bits & 0x7fffffff;
  Lanes normal = (size - ((127 - 15) << 23) + 0xfff + ((size >> 13) & 1)) >> 13;
  // Adding a half rounds to the spacing of the denormals.
  Lanes tiny =
      (size.bitcast(x.getElement()) + 0.5).bitcast(bits.getElement()) & 0x7ff;
  Lanes half = select(size > 0x7f800000, 0x7e00,
                      select(size < 0x38800000, tiny, min(normal, 0x7c00)));
  return (half | ((bits >> 16) & 0x8000))
      .convert(b.getI16Type())
      .bitcast(b.getF16Type());
}

void CPUKernel::forWorkgroup(const Grid &grid, function_ref<void(Lanes)> work) {
  Lanes id(b, getParameter(Workgroup));
  when((id >= 0) & (id < grid.count), [&] { work(id); });
  func::ReturnOp::create(b, grid.count.get());
  expandOps([&](Operation *op) {
    if (isa<math::ExpOp, math::Exp2Op>(op))
      return expandPower({b, op->getOperand(0)}, isa<math::ExpOp>(op));
    if (source.machine->convertsF16 || !isa<arith::ExtFOp, arith::TruncFOp>(op))
      return Lanes();
    Lanes x(b, op->getOperand(0));
    return isa<arith::ExtFOp>(op) ? widenF16(x) : narrowToF16(x);
  });
}

int64_t emitForCPU(Builder &b, const Source &source) {
  CPUKernel kernel(b, source);
  if (Operation *skeleton = findSkeletonOp(*source.body))
    llvm::TypeSwitch<Operation *>(skeleton)
        .Case([&](MatmulOp op) { emitContraction(kernel, op); })
        .Case([&](AttentionOp op) { emitAttention(kernel, op); })
        .Case([&](AttentionGradOp op) { emitAttentionGrad(kernel, op); })
        .Default([&](Operation *op) { emitShared(kernel, op); });
  else
    emitRows(kernel);
  return kernel.getScratchBytes();
}

} // namespace cogway::codegen
