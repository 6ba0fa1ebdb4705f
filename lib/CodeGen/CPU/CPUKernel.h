// A kernel for CPUs with 128 to 512-bit vectors.

#ifndef COGWAY_LIB_CODEGEN_CPU_CPUKERNEL_H
#define COGWAY_LIB_CODEGEN_CPU_CPUKERNEL_H

#include "lib/CodeGen/Kernel.h"

namespace cogway::codegen {

/// The block of a matrix product that a target keeps in registers.
struct Tile {
  int64_t rows, columns;
  /// Consecutive elements along the depth that share a 32-bit word of an
  /// operand: 1 for `f32`, or 2 for `bf16`.
  int64_t pairing;

  /// The depth of a stretch in words: a few hundred cycles of work.
  int64_t stretch;
};

/// `c = a * b`, or `c += a * b`, for one tile. Strides count 32-bit words, and
/// the columns of `b` and `c` are consecutive.
struct TileProduct {
  Memory a, b, c;
  Lanes aRowStride;
  int64_t aDepthStride, bDepthStride, cRowStride;
  /// How many rows exist, from 1. Any beyond the tile's are left alone.
  Lanes rows;
  /// In words. Products are added in order of depth.
  Lanes depth;
  Lanes accumulates;
  /// If `tail` is above 0, `columns` is either that or at least the tile's.
  /// Then whole vectors beyond it are left alone.
  int64_t tail = 0;
  Lanes columns{};
  /// If set, a full tile runs this before each stretch of the depth, with its
  /// number. Prefetches from there are spread out, so they stall nothing.
  llvm::function_ref<void(Lanes)> meanwhile = nullptr;
};

/// A workgroup is one thread, and its memory is the worker's scratch.
class CPUKernel final : public Kernel {
public:
  CPUKernel(Builder &builder, const Source &source);

  Lanes getWorkers() const;
  int64_t getScratchBytes() const { return scratchBytes; }

  /// `f32` lanes in one register.
  int64_t getRegisterLanes() const { return machine.lanes; }
  /// The vector width for pointwise loops. Two registers give the long chains
  /// of `exp` and `hash` some company.
  int64_t getLoopLanes() const { return 2 * machine.lanes; }
  /// The memory close to one worker, which packed operands should fit in.
  int64_t getCacheBytes() const { return machine.cacheBytes; }

  /// For operands of type `element` and a result at most `columns` wide.
  Tile getTile(mlir::Type element, int64_t columns) const;
  void multiply(const Tile &tile, const TileProduct &product) const;

  Lanes getScalar(int64_t index) const override;
  RowLayout layOutRows(const RowWork &work) const override;
  ScatterLayout layOutScatter(const Dim &rows, int64_t columns) const override;
  SweepLayout layOutSweep() const override { return {getLoopLanes(), 1}; }
  /// The CPU looks ahead by itself.
  int64_t getLoadsInFlight() const override { return 1; }
  void forWorkgroup(const Grid &grid,
                    llvm::function_ref<void(Lanes)> work) override;
  Lanes getThread() const override { return size(0); }
  Memory allocate(int64_t count) override;
  void increment(Memory counter) const override {
    counter.store(counter.load() + 1);
  }

  void synchronize(int64_t) const override {}
  LanesList
  reduceTeam(int64_t, llvm::ArrayRef<Lanes> values,
             llvm::function_ref<Lanes(size_t, Lanes, Lanes)>) override {
    return LanesList(values);
  }
  void forEachMatch(
      Lanes count, llvm::function_ref<Lanes(Lanes)> matches,
      llvm::function_ref<void(llvm::ArrayRef<Lanes>, Lanes)> work) override;

private:
  Lanes roundToBF16(Lanes x) const override;
  bool hasBF16Instructions() const {
    return llvm::is_contained(machine.features, "avx512bf16");
  }

  const Machine &machine;
  int64_t scratchBytes = 0;
};

void emitContraction(CPUKernel &kernel, train::MatmulOp op);
void emitAttention(CPUKernel &kernel, train::AttentionOp op);
void emitAttentionGrad(CPUKernel &kernel, train::AttentionGradOp op);

} // namespace cogway::codegen

#endif // COGWAY_LIB_CODEGEN_CPU_CPUKERNEL_H
