#include "lib/CodeGen/CUDA/Instructions.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace cogway::codegen::cuda {

static constexpr StringLiteral kSharedMemory = "shared_memory";
static constexpr auto kGlobalSpace =
    static_cast<unsigned>(NVVM::NVVMMemorySpace::Global);
static constexpr auto kSharedSpace =
    static_cast<unsigned>(NVVM::NVVMMemorySpace::Shared);

void registerDialects(DialectRegistry &registry) {
  registry.insert<gpu::GPUDialect, NVVM::NVVMDialect>();
}

Type getGlobalPointerType(Builder &b) {
  return b.getType<LLVM::LLVMPointerType>(kGlobalSpace);
}

void declareSharedMemory(Builder &b) {
  LLVM::GlobalOp::create(b, LLVM::LLVMArrayType::get(b.getI8Type(), 0),
                         /*isConstant=*/false, LLVM::Linkage::External,
                         kSharedMemory, Attribute(), kChunkBytes, kSharedSpace);
}

Memory getSharedMemory(Builder &b) {
  Type pointer = b.getType<LLVM::LLVMPointerType>(kSharedSpace);
  return {b, LLVM::AddressOfOp::create(b, pointer, kSharedMemory),
          b.getF32Type(), kChunkBytes};
}

void markAsEntry(Operation *function, int64_t threads) {
  OpBuilder b(function);
  function->setAttr(NVVM::NVVMDialect::getKernelFuncAttrName(),
                    b.getUnitAttr());
  function->setAttr(NVVM::NVVMDialect::getMaxntidAttrName(),
                    b.getDenseI32ArrayAttr({static_cast<int32_t>(threads)}));
}

/// Even for 1: otherwise ptxas spills a few registers to fit in one more block.
void setResidents(Operation *function, int64_t blocks) {
  function->setAttr(
      NVVM::NVVMDialect::getMinctasmAttrName(),
      OpBuilder(function).getI32IntegerAttr(static_cast<int32_t>(blocks)));
}

template <typename Op>
static Lanes readRegister(Builder &b) {
  return {b, arith::IndexCastUIOp::create(b, b.getI32Type(),
                                          Op::create(b, gpu::Dimension::x))};
}

Lanes getThreadInBlock(Builder &b) { return readRegister<gpu::ThreadIdOp>(b); }
Lanes getBlock(Builder &b) { return readRegister<gpu::BlockIdOp>(b); }

Lanes getWarp(Builder &b) {
  Lanes own = getThreadInBlock(b) / kWarpThreads;
  return {b, gpu::ShuffleOp::create(b, own.get(), 0, kWarpThreads,
                                    gpu::ShuffleMode::IDX)
                 .getShuffleResult()};
}

static Value getWholeWarp(Builder &b) {
  return Lanes::constant(b, b.getI32Type(), -1).get();
}

void synchronizeBlock(Builder &b) { gpu::BarrierOp::create(b); }
void synchronizeWarp(Builder &b) {
  NVVM::SyncWarpOp::create(b, getWholeWarp(b));
}

Lanes reduceThreads(Lanes x, int64_t count,
                    function_ref<Lanes(Lanes, Lanes)> combine) {
  Builder &b = x.getBuilder();
  for (auto distance = static_cast<int32_t>(count / 2); distance; distance /= 2)
    x = combine(x,
                {b, gpu::ShuffleOp::create(b, x.get(), distance, kWarpThreads,
                                           gpu::ShuffleMode::XOR)
                        .getShuffleResult()});
  return x;
}

Lanes ballot(Lanes condition) {
  Builder &b = condition.getBuilder();
  return {b, NVVM::VoteSyncOp::create(b, b.getI32Type(), getWholeWarp(b),
                                      condition.get(),
                                      NVVM::VoteSyncKind::ballot)};
}

Lanes countBits(Lanes x) {
  return {x.getBuilder(), math::CtPopOp::create(x.getBuilder(), x.get())};
}

void incrementShared(Memory counter) {
  Builder &b = counter.getBuilder();
  LLVM::AtomicRMWOp::create(b, LLVM::AtomicBinOp::add, counter.get(),
                            Lanes::constant(b, b.getI32Type(), 1).get(),
                            LLVM::AtomicOrdering::monotonic, "block");
}

void startCopy(Memory from, Memory to, Lanes exists) {
  Builder &b = exists.getBuilder();
  Lanes bytes = exists.convert(b.getI32Type()) * kChunkBytes;
  NVVM::CpAsyncOp::create(b, to.get(), from.get(), kChunkBytes,
                          NVVM::LoadCacheModifierKind::CG, bytes.get());
}

void finishCopies(Builder &b) {
  NVVM::CpAsyncCommitGroupOp::create(b);
  NVVM::CpAsyncWaitGroupOp::create(b, 0);
}

static Type getFourOf(Type element) {
  return LLVM::LLVMStructType::getLiteral(element.getContext(),
                                          SmallVector<Type>(4, element));
}

static LanesList unpackFour(Builder &b, Value four) {
  return llvm::map_to_vector(llvm::seq<int64_t>(4), [&](int64_t index) {
    return Lanes(b, LLVM::ExtractValueOp::create(b, four, index));
  });
}

LanesList loadMatrices(Memory row, bool transposes) {
  Builder &b = row.getBuilder();
  return unpackFour(
      b, NVVM::LdMatrixOp::create(b, getFourOf(b.getI32Type()), row.get(), 4,
                                  transposes ? NVVM::MMALayout::col
                                             : NVVM::MMALayout::row,
                                  b.getAttr<NVVM::LdStMatrixShapeAttr>(8, 8),
                                  NVVM::LdStMatrixEltType::B16));
}

LanesList multiplyMatrices(ArrayRef<Lanes> lhs, ArrayRef<Lanes> rhs,
                           ArrayRef<Lanes> sums, Type element) {
  Builder &b = lhs.front().getBuilder();
  NVVM::MMATypes type = element.isBF16()  ? NVVM::MMATypes::bf16
                        : element.isF16() ? NVVM::MMATypes::f16
                                          : NVVM::MMATypes::tf32;
  auto toOperands = [&](ArrayRef<Lanes> words) {
    return llvm::map_to_vector(words, [&](Lanes word) {
      return (element.isF16() ? reinterpret(word.splat(1), element) : word)
          .get();
    });
  };
  std::array<int64_t, 3> shape{16, 8, element.isF32() ? 8 : 16};
  return unpackFour(b, NVVM::MmaOp::create(b, getFourOf(b.getF32Type()),
                                           toOperands(lhs), toOperands(rhs),
                                           toValues(sums), shape, std::nullopt,
                                           std::nullopt, std::array{type, type},
                                           std::array{NVVM::MMALayout::row,
                                                      NVVM::MMALayout::col}));
}

Lanes maxOfNumbers(Lanes lhs, Lanes rhs) {
  Builder &b = lhs.getBuilder();
  return {b, arith::MaxNumFOp::create(b, lhs.get(), rhs.get())};
}

static Lanes forEachLane(Lanes x, function_ref<Lanes(Lanes)> compute) {
  if (!x.isVector())
    return compute(x);
  return join(llvm::map_to_vector(llvm::seq(x.getWidth()), [&](int64_t lane) {
    return compute(extract(x, lane, 1));
  }));
}

Lanes approximateExp2(Lanes x) {
  return forEachLane(x, [](Lanes lane) {
    return callIntrinsic("llvm.nvvm.ex2.approx.ftz", lane);
  });
}

Lanes approximateReciprocal(Lanes x) {
  Builder &b = x.getBuilder();
  return forEachLane(x, [&](Lanes lane) {
    return Lanes(
        b, NVVM::RcpApproxFtzF32Op::create(b, b.getF32Type(), lane.get()));
  });
}

} // namespace cogway::codegen::cuda
