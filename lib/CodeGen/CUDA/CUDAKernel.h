// One stage of a kernel for NVIDIA GPUs.

#ifndef COGWAY_LIB_CODEGEN_CUDA_CUDAKERNEL_H
#define COGWAY_LIB_CODEGEN_CUDA_CUDAKERNEL_H

#include "dialects/Exec/Ops.h"
#include "lib/CodeGen/Kernel.h"

namespace cogway::codegen {

/// A workgroup is a block, and its memory is shared memory. The grid is fixed
/// at the bounds and each block loops over workgroups, so one CUDA graph serves
/// any values of the dimensions.
class CUDAKernel final : public Kernel {
public:
  /// `suffix` tells the stages of a kernel apart.
  CUDAKernel(Builder &builder, const Source &source,
             llvm::StringRef suffix = "", int64_t scalars = 0);

  /// Memory that lasts from one stage to the next, as `f32`.
  Memory getScratch() const;
  /// There once the function has ended.
  exec::StageOp getStage() const { return stage; }

  Lanes getScalar(int64_t index) const override;
  RowLayout layOutRows(const RowWork &work) const override;
  ScatterLayout layOutScatter(const Dim &rows, int64_t columns) const override;
  SweepLayout layOutSweep() const override;
  int64_t getLoadsInFlight() const override { return 8; }
  void forWorkgroup(const Grid &grid,
                    llvm::function_ref<void(Lanes)> work) override;
  Lanes getThread() const override;
  Memory allocate(int64_t count) override;
  void increment(Memory counter) const override;

  void synchronize(int64_t team) const override;
  LanesList
  reduceTeam(int64_t team, llvm::ArrayRef<Lanes> values,
             llvm::function_ref<Lanes(size_t, Lanes, Lanes)> combine) override;
  void forEachMatch(
      Lanes count, llvm::function_ref<Lanes(Lanes)> matches,
      llvm::function_ref<void(llvm::ArrayRef<Lanes>, Lanes)> work) override;

private:
  Lanes roundToBF16(Lanes x) const override;
  Lanes expand(mlir::Operation *op) const;

  int64_t sharedBytes = 0;
  exec::StageOp stage;
};

// Each of these returns the bytes of scratch memory that its kernel needs.

mlir::FailureOr<int64_t> emitProduct(Builder &b, const Source &source,
                                     train::MatmulOp op);
mlir::FailureOr<int64_t> emitAttention(Builder &b, const Source &source,
                                       train::AttentionOp op);
mlir::FailureOr<int64_t> emitAttentionGrad(Builder &b, const Source &source,
                                           train::AttentionGradOp op);

} // namespace cogway::codegen

#endif // COGWAY_LIB_CODEGEN_CUDA_CUDAKERNEL_H
