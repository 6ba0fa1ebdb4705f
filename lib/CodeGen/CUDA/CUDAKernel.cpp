#include "lib/CodeGen/CUDA/CUDAKernel.h"

#include "lib/CodeGen/CUDA/Instructions.h"
#include "lib/CodeGen/Skeletons.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

#include <bit>
#include <numbers>

using namespace mlir;
using namespace cogway::train;

namespace cogway::codegen {

using namespace cuda;

namespace {
/// The kernel ABI's parameters. Scalars follow the buffers.
enum Parameter : uint8_t { Dimensions, Scratch, FirstBuffer };
} // namespace

static SmallVector<Type> getParameterTypes(Builder &b, const Source &source,
                                           int64_t scalars) {
  SmallVector<Type> types(FirstBuffer + source.alignments.size(),
                          getGlobalPointerType(b));
  types.append(scalars + llvm::range_size(source.body->getOps<RandomOp>()),
               b.getI32Type());
  return types;
}

CUDAKernel::CUDAKernel(Builder &builder, const Source &source, StringRef suffix,
                       int64_t scalars)
    : Kernel(builder, source, (source.name + suffix).str(),
             getParameterTypes(builder, source, scalars), {}) {
  bindArguments(
      getParameter(Dimensions),
      function.getArguments().slice(FirstBuffer, source.alignments.size()));
}

Memory CUDAKernel::getScratch() const {
  return {b, getParameter(Scratch), b.getF32Type(), kChunkBytes};
}

Lanes CUDAKernel::getScalar(int64_t index) const {
  return {b, getParameter(FirstBuffer + source.alignments.size() + index)};
}

Lanes CUDAKernel::getThread() const {
  return getThreadInBlock(b).convert(b.getI64Type());
}

Memory CUDAKernel::allocate(int64_t count) {
  Memory start = getSharedMemory(b) + sharedBytes / 4;
  sharedBytes += roundUp(count * 4, kChunkBytes);
  return start;
}

/// Neighbouring threads take neighbouring chunks of the widest tensor, so every
/// access is coalesced. Two vectors to a thread keep enough loads in flight,
/// and leave registers for the column sums of a norm's gradient.
RowLayout CUDAKernel::layOutRows(const RowWork &work) const {
  constexpr int64_t kSlots = 2, kMostSlots = 4;
  constexpr int64_t kBlockThreads = 256, kMostThreads = 512;
  constexpr int64_t kF32Lanes = kChunkBytes / 4, kHalfLanes = kChunkBytes / 2;
  int64_t columns = std::max<int64_t>(work.columns, 1);
  // While one block waits between its passes, another keeps the memory busy.
  if (work.reducesRows && columns > kMostThreads * kMostSlots * kF32Lanes)
    return {.width = kHalfLanes,
            .team = kMostThreads,
            .rows = 1,
            .columns = columns,
            .unroll = kSlots,
            .residents = 2};

  int64_t width =
      work.reducesRows || work.elementBytes > 2 ? kF32Lanes : kHalfLanes;
  int64_t vectors = ceilDiv(columns, width);
  if (!work.reducesRows)
    vectors = ceilDiv(vectors, ceilDiv(vectors, kBlockThreads * kSlots));
  int64_t team =
      std::min(roundUp(ceilDiv(vectors, kSlots), kWarpThreads), kMostThreads);
  // Only whole warps can reduce, and only whole blocks can wait for each other.
  if (!work.reducesRows && vectors < kWarpThreads)
    team = static_cast<int64_t>(std::bit_ceil<uint64_t>(vectors));
  bool isAlone = work.sumsColumns || (work.reducesRows && team > kWarpThreads);
  int64_t teams = isAlone ? 1 : kBlockThreads / team;
  int64_t slots = ceilDiv(vectors, team);
  return {width, team, teams, teams, slots * team * width, slots};
}

/// Every warp reads all the indices, so there are only as many as run at once.
ScatterLayout CUDAKernel::layOutScatter(const Dim &rows,
                                        int64_t columns) const {
  constexpr int64_t kWarps = 2048, kWidth = kChunkBytes / 4;
  constexpr int64_t kColumns = kWarpThreads * kWidth;
  int64_t most = std::min(kWarps / ceilDiv(columns, kColumns), rows.getBound());
  auto owners = static_cast<int64_t>(
      std::bit_floor<uint64_t>(std::max<int64_t>(most, 1)));
  return {select(size(rows) > 0, size(owners), 0), owners, kWidth, kWarpThreads,
          kColumns};
}

/// A vector is a whole sector of 32 bytes, so none is wasted even where each
/// thread has a range of its own.
SweepLayout CUDAKernel::layOutSweep() const { return {8, 512}; }

void CUDAKernel::increment(Memory counter) const { incrementShared(counter); }

void CUDAKernel::synchronize(int64_t team) const {
  if (team > kWarpThreads)
    synchronizeBlock(b);
  else
    synchronizeWarp(b);
}

LanesList
CUDAKernel::reduceTeam(int64_t team, ArrayRef<Lanes> values,
                       function_ref<Lanes(size_t, Lanes, Lanes)> combine) {
  LanesList totals;
  for (auto [index, value] : llvm::enumerate(values))
    totals.push_back(reduceThreads(value, kWarpThreads, [&](Lanes x, Lanes y) {
      return combine(index, x, y);
    }));
  int64_t warps = team / kWarpThreads;
  if (warps == 1)
    return totals;

  auto lists = llvm::map_to_vector(totals, [&](Lanes total) {
    return allocate(warps).as(total.getElement());
  });
  Lanes thread = getThreadInBlock(b);
  when(equal(thread % kWarpThreads, 0), [&] {
    for (auto [list, total] : llvm::zip_equal(lists, totals))
      (list + thread / kWarpThreads).store(total);
  });
  synchronize(team);
  for (auto [index, list, total] : llvm::enumerate(lists, totals)) {
    total = list.load();
    for (int64_t warp = 1; warp < warps; ++warp)
      total = combine(index, total, (list + warp).load());
  }
  return totals;
}

/// The warp tests a number in each thread, and collects the matches in shared
/// memory until there are enough to keep the loads of `work` in flight.
void CUDAKernel::forEachMatch(Lanes count, function_ref<Lanes(Lanes)> matches,
                              function_ref<void(ArrayRef<Lanes>, Lanes)> work) {
  constexpr int64_t kEnough = 32, kStep = 4 * kWarpThreads;
  Type i64 = b.getI64Type();
  Memory list = allocate(2 * (kEnough + kStep)).as(i64);
  Lanes thread = getThreadInBlock(b);
  Lanes lowerThreads = (thread.like(1) << thread) - 1;

  auto flush = [&](Lanes filled) {
    synchronizeWarp(b);
    loop(size(0), filled, getLoadsInFlight(), [&](Lanes first) {
      LanesList found;
      for (int64_t i = 0; i < getLoadsInFlight(); ++i)
        found.push_back((list + min(first + i, filled - 1)).load());
      work(found, filled - first);
    });
    synchronizeWarp(b);
  };
  loop(size(0), count, kStep, size(0),
       [&](Lanes first, ArrayRef<Lanes> carried) {
         SmallVector<std::pair<Lanes, Lanes>> tested;
         for (int64_t offset = 0; offset < kStep; offset += kWarpThreads) {
           Lanes i = first + offset + getThread();
           tested.emplace_back(i, matches(min(i, count - 1)) & (i < count));
         }
         Lanes filled = carried[0];
         for (auto [i, isMatch] : tested) {
           Lanes votes = ballot(isMatch);
           Lanes place = filled + countBits(votes & lowerThreads).convert(i64);
           when(isMatch, [&] { (list + place).store(i); });
           filled = filled + countBits(votes).convert(i64);
         }
         Lanes isDue = (filled >= kEnough) | (first + kStep >= count);
         when(isDue, [&] { flush(filled); });
         return LanesList{select(isDue, 0, filled)};
       });
}

Lanes CUDAKernel::roundToBF16(Lanes x) const {
  return (x.convert(b.getBF16Type())
              .bitcast(b.getI16Type())
              .convert(b.getI32Type())
          << 16)
      .bitcast(x.getElement());
}

/// A polynomial or an exact division would bound softmaxes and activations by
/// arithmetic, and not by memory.
Lanes CUDAKernel::expand(Operation *op) const {
  if (isa<math::Exp2Op>(op))
    return approximateExp2({b, op->getOperand(0)});
  if (isa<math::ExpOp>(op))
    return approximateExp2(Lanes(b, op->getOperand(0)) * std::numbers::log2e);
  if (isa<arith::DivFOp>(op) && matchPattern(op->getOperand(0), m_OneFloat()))
    return approximateReciprocal({b, op->getOperand(1)});
  return {};
}

void CUDAKernel::forWorkgroup(const Grid &grid,
                              function_ref<void(Lanes)> work) {
  // Several waves on the largest GPU, and little to skip in a short batch.
  constexpr int64_t kMostBlocks = 32768;
  int64_t blocks = std::clamp<int64_t>(grid.most, 1, kMostBlocks);
  Lanes block = getBlock(b).convert(b.getI64Type());
  if (grid.most > blocks)
    loop(block, grid.count, blocks, work);
  else
    when(block < grid.count, [&] { work(block); });
  func::ReturnOp::create(b);
  expandOps([&](Operation *op) { return expand(op); });
  setResidents(function, grid.residents);

  auto bytes =
      llvm::map_to_vector(source.getBufferTypes(), [](train::TensorType type) {
        return type.getBytes();
      });
  size_t inputs = getBody().getNumArguments();
  b.setInsertionPointAfter(function);
  stage = exec::StageOp::create(b, function.getName(), blocks, grid.threads,
                                sharedBytes, ArrayRef(bytes).take_front(inputs),
                                ArrayRef(bytes).drop_front(inputs));
}

FailureOr<int64_t> emitForCUDA(Builder &b, const Source &source) {
  // 32,764 bytes of parameters, less the other pointers and some scalars.
  constexpr size_t kMostBuffers = 4000;
  if (source.alignments.size() > kMostBuffers)
    return emitError(b.getLoc())
           << "a kernel needs " << source.alignments.size()
           << " buffers, but a GPU takes at most " << kMostBuffers;
  declareSharedMemory(b);
  Operation *skeleton = findSkeletonOp(*source.body);
  if (!skeleton) {
    CUDAKernel kernel(b, source);
    emitRows(kernel);
    return 0;
  }
  return llvm::TypeSwitch<Operation *, FailureOr<int64_t>>(skeleton)
      .Case([&](MatmulOp op) { return emitProduct(b, source, op); })
      .Case([&](AttentionOp op) { return emitAttention(b, source, op); })
      .Case(
          [&](AttentionGradOp op) { return emitAttentionGrad(b, source, op); })
      .Default([&](Operation *op) {
        CUDAKernel kernel(b, source);
        emitShared(kernel, op);
        return int64_t{0};
      });
}

} // namespace cogway::codegen
