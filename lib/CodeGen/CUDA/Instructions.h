// The GPU's own instructions, as functions of lanes. The headers of the `gpu`
// and NVVM dialects are slow to compile, so only this pair of files emits their
// ops.

#ifndef COGWAY_LIB_CODEGEN_CUDA_INSTRUCTIONS_H
#define COGWAY_LIB_CODEGEN_CUDA_INSTRUCTIONS_H

#include "lib/CodeGen/Kernel.h"

namespace cogway::codegen::cuda {

inline constexpr int64_t kWarpThreads = 32;
/// What one thread moves at most in one instruction.
inline constexpr int64_t kChunkBytes = 16;

void registerDialects(mlir::DialectRegistry &registry);

mlir::Type getGlobalPointerType(Builder &b);
/// Declares the block's dynamic shared memory at the insertion point.
void declareSharedMemory(Builder &b);
Memory getSharedMemory(Builder &b);
/// Makes an `llvm.func` one that the host launches, with so many threads.
void markAsEntry(mlir::Operation *function, int64_t threads);
/// See `Grid::residents`.
void setResidents(mlir::Operation *function, int64_t blocks);

// These three are `i32`.
Lanes getThreadInBlock(Builder &b);
/// In a form that tells ptxas that branches on it never divide a warp.
Lanes getWarp(Builder &b);
Lanes getBlock(Builder &b);

void synchronizeBlock(Builder &b);
void synchronizeWarp(Builder &b);
/// Combines `x` across each `count` neighbouring threads of a whole warp.
Lanes reduceThreads(Lanes x, int64_t count,
                    llvm::function_ref<Lanes(Lanes, Lanes)> combine);
/// One bit for each thread of the warp.
Lanes ballot(Lanes condition);
Lanes countBits(Lanes x);
/// Adds 1 to an `i32` in shared memory, atomically.
void incrementShared(Memory counter);

/// Starts to copy an aligned chunk from global to shared memory. Where `exists`
/// is false, it reads nothing and writes zeros.
void startCopy(Memory from, Memory to, Lanes exists);
/// Waits for this thread's copies.
void finishCopies(Builder &b);

/// Loads four blocks of 8 rows of one chunk each, a word of each to a thread.
/// Thread `8 * i + j` names row `j` of block `i`. `transposes` swaps the rows
/// and columns of 16-bit elements.
LanesList loadMatrices(Memory row, bool transposes);
/// `lhs * rhs + sums` for 16 rows, 8 columns and a depth of two chunks. The
/// operands are words of `element`, where `f32` stands for `tf32`.
LanesList multiplyMatrices(llvm::ArrayRef<Lanes> lhs, llvm::ArrayRef<Lanes> rhs,
                           llvm::ArrayRef<Lanes> sums, mlir::Type element);

/// One instruction, unlike `max`, which takes care over which NaN it keeps.
Lanes maxOfNumbers(Lanes lhs, Lanes rhs);
// These two are within 2 units in the last place.
Lanes approximateExp2(Lanes x);
Lanes approximateReciprocal(Lanes x);

} // namespace cogway::codegen::cuda

#endif // COGWAY_LIB_CODEGEN_CUDA_INSTRUCTIONS_H
