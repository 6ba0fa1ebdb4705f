// Computes any value of a kernel at any index. All skeletons share it.

#ifndef COGWAY_LIB_CODEGEN_ELEMENTEMITTER_H
#define COGWAY_LIB_CODEGEN_ELEMENTEMITTER_H

#include "lib/CodeGen/Kernel.h"

namespace cogway::codegen {

/// Where the lanes are along one dimension.
struct Index {
  enum class Kind : uint8_t {
    /// All at `value`, which may be a vector with an index per lane.
    At,
    /// Lane `i` is at `value + i`.
    From,
    /// The same, and `value` is a multiple of the width.
    FromAligned,
  };

  Lanes value;
  Kind kind = Kind::At;

  bool steps() const { return kind != Kind::At; }
  bool operator==(const Index &other) const {
    return value.get() == other.value.get() && kind == other.kind;
  }
};

using Indices = llvm::SmallVector<Index, 4>;

/// A range along one side of a matrix.
struct Span {
  Lanes start, size;
  /// A number that `size` is known to be a multiple of.
  int64_t multiple = 1;
};

/// The indices of element number `linear` of `shape`.
Indices delinearize(const Kernel &kernel, Lanes linear,
                    llvm::ArrayRef<Dim> shape);

/// The dimension of `value` whose neighbours are next to each other in memory,
/// if views and casts lead to a buffer that has one.
std::optional<int64_t> findContiguousDim(mlir::Value value);

/// Remembers what it has emitted, so an emitter must not outlive the loop body
/// or branch that it is used in. Copy one to carry on inside a nested one.
class ElementEmitter {
public:
  /// `mask` may be null.
  ElementEmitter(const Kernel &kernel, int64_t width, Lanes mask = {})
      : kernel(&kernel), width(width), mask(mask) {}

  /// Makes `value` be `lanes`, whatever index it is asked for at.
  void bind(mlir::Value value, Lanes lanes);
  /// A scalar if the value is the same in all lanes.
  Lanes emit(mlir::Value value, const Indices &indices);
  Lanes emitVector(mlir::Value value, const Indices &indices);
  /// Writes one of the kernel's results. Only the last index may step.
  void store(size_t result, const Indices &indices, Lanes lanes) const;

  /// Where `value` lies, if it is a slice or a reshape of an input, or the
  /// input itself. Otherwise null.
  Memory findInMemory(mlir::Value value, Indices indices) const;

  /// Asks for the memory that `emit` would read.
  void prefetch(mlir::ValueRange values, const Indices &indices) const;
  void prefetchResult(size_t result, const Indices &indices) const;

private:
  Lanes compute(mlir::Operation *op, const Indices &indices);
  Lanes load(mlir::BlockArgument argument, llvm::ArrayRef<Dim> shape,
             const Indices &indices) const;
  Index locate(llvm::ArrayRef<Dim> shape, const Indices &indices) const;
  Memory advance(Memory start, const Index &offset) const;
  Memory locateResult(size_t result, const Indices &indices) const;
  Index shift(Index index, const Dim &by) const;
  /// An `i32` or `i64` with each lane's own index.
  Lanes perLane(Index index, mlir::Type type) const;
  Lanes gather(train::GatherOp op, const Indices &indices);
  Lanes concatenate(train::ConcatOp op, size_t piece, const Dim &start,
                    const Indices &indices) const;
  Lanes reduce(train::ReduceOp op, size_t nextDim, Indices indices,
               Lanes accumulator) const;

  const Kernel *kernel;
  int64_t width;
  Lanes mask;
  /// Loads become prefetches, and give zeros that LLVM then discards.
  bool prefetches = false;
  llvm::DenseMap<mlir::Value, Lanes> bound;
  llvm::DenseMap<mlir::Value, llvm::SmallVector<std::pair<Indices, Lanes>, 1>>
      emitted;
};

/// `index` as an `i64` from 0 to `size - 1`, so that bad data reads and writes
/// nothing outside a table.
Lanes clampIndex(const Kernel &kernel, Lanes index, const Dim &size);

} // namespace cogway::codegen

#endif // COGWAY_LIB_CODEGEN_ELEMENTEMITTER_H
