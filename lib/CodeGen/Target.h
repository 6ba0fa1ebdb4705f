// The little that the skeletons need from a target.

#ifndef COGWAY_LIB_CODEGEN_TARGET_H
#define COGWAY_LIB_CODEGEN_TARGET_H

#include "cogway/Target/Machine.h"
#include "lib/CodeGen/Kernel.h"

namespace cogway::codegen {

/// The block of a matrix product that a target keeps in registers.
struct Tile {
  int64_t rows, columns;
  /// Consecutive elements along the depth that share a 32-bit word of an
  /// operand: 1 for `f32`, or 2 for `bf16`.
  int64_t pairing;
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
};

class Target {
public:
  virtual ~Target() = default;

  /// `f32` lanes in one register.
  virtual int64_t getRegisterLanes() const = 0;
  /// The vector width for pointwise loops.
  virtual int64_t getLoopLanes() const = 0;
  /// The memory close to one worker, which packed operands should fit in.
  virtual int64_t getCacheBytes() const = 0;

  /// For operands of type `element` and a result at most `columns` wide.
  virtual Tile getTile(mlir::Type element, int64_t columns) const = 0;
  virtual void multiply(const Kernel &kernel, const Tile &tile,
                        const TileProduct &product) const = 0;
  /// Combines all lanes into a scalar, in a fixed order.
  virtual Lanes
  reduceLanes(Lanes x,
              llvm::function_ref<Lanes(Lanes, Lanes)> combine) const = 0;
};

std::unique_ptr<Target> createCPUTarget(const Machine &machine);

} // namespace cogway::codegen

#endif // COGWAY_LIB_CODEGEN_TARGET_H
