// The function that a kernel becomes: its arguments, memory and control flow.

#ifndef COGWAY_LIB_CODEGEN_KERNEL_H
#define COGWAY_LIB_CODEGEN_KERNEL_H

#include "dialects/Train/Ops.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace cogway::codegen {

using train::Dim;
using train::Lanes;
using LanesList = llvm::SmallVector<Lanes>;

class Target;

/// An address and the type of the elements there. Offsets count elements.
/// `bf16` is loaded as `f32`, and stored from an `f32` that is already rounded.
/// A mask may be null; a masked-off lane touches no memory and loads as zero.
class Memory {
public:
  Memory() = default;
  Memory(Builder &builder, mlir::Value pointer, mlir::Type element)
      : builder(&builder), pointer(pointer), element(element) {}

  explicit operator bool() const { return static_cast<bool>(pointer); }
  /// A vector of offsets gives an address per lane, which only `load` takes.
  Memory operator+(Lanes offset) const;
  Memory operator+(int64_t offset) const;
  Memory as(mlir::Type other) const { return {*builder, pointer, other}; }

  /// A width of 1 loads a scalar.
  Lanes load(int64_t width = 1, Lanes mask = {}) const;
  /// A scalar that nothing writes while the kernel runs, so that loops need not
  /// load it again.
  Lanes loadInvariant() const;
  void store(Lanes value, Lanes mask = {}) const;
  /// Asks for the cache line. The address need not be valid.
  void prefetch() const;

private:
  mlir::Type getStored() const;
  Lanes decode(mlir::Value stored) const;

  Builder *builder = nullptr;
  mlir::Value pointer;
  mlir::Type element;
};

/// Builds a function with the signature of runtime/ABI/Kernel.h. Sizes, offsets
/// and loop counters are `i64` scalars.
class Kernel {
public:
  /// Starts the function for `body` at the builder's insertion point.
  Kernel(Builder &builder, llvm::StringRef name, mlir::Block &body,
         llvm::ArrayRef<train::Symbol> symbols, const Target &target);

  Builder &getBuilder() const { return b; }
  const Target &getTarget() const { return target; }
  mlir::Block &getBody() const { return body; }
  mlir::ValueRange getResults() const { return body.back().getOperands(); }

  Memory getInput(mlir::BlockArgument argument) const;
  Memory getOutput(size_t result) const;
  /// An `i32` scalar argument.
  Lanes getScalar(int64_t index) const;
  Lanes getWorkers() const;
  Lanes size(const Dim &dim) const;
  Lanes number(double value) const;
  /// 0, 1, 2 and so on, as `i32`.
  Lanes laneNumbers(int64_t width) const;
  /// Which of `width` lanes are below `count`.
  Lanes firstLanes(Lanes count, int64_t width) const;

  /// `count` 32-bit words of the worker's scratch memory, as `f32`.
  Memory allocate(int64_t count);
  int64_t getScratchBytes() const { return scratchBytes; }

  /// Ends the function: it has `count` workgroups, and `work` emits one of
  /// them.
  void forWorkgroup(Lanes count, llvm::function_ref<void(Lanes)> work);

  void loop(Lanes begin, Lanes end, int64_t step,
            llvm::function_ref<void(Lanes)> work) const;
  LanesList
  loop(Lanes begin, Lanes end, int64_t step, llvm::ArrayRef<Lanes> initial,
       llvm::function_ref<LanesList(Lanes, llvm::ArrayRef<Lanes>)> work) const;
  /// Covers 0 to `end` with vectors that start `step` apart. Those that would
  /// pass the end get a mask, unless `whole` promises that none does.
  LanesList
  loopLanes(Lanes end, int64_t width, int64_t step, bool whole,
            llvm::ArrayRef<Lanes> initial,
            llvm::function_ref<LanesList(Lanes, Lanes, llvm::ArrayRef<Lanes>)>
                work) const;
  void loopLanes(Lanes end, int64_t width, bool whole,
                 llvm::function_ref<void(Lanes, Lanes)> work) const;

  void when(Lanes condition, llvm::function_ref<void()> then,
            llvm::function_ref<void()> otherwise = nullptr) const;
  /// Evaluates only the side that `condition` picks. Both have one type.
  LanesList choose(Lanes condition, llvm::function_ref<LanesList()> then,
                   llvm::function_ref<LanesList()> otherwise) const;

private:
  mlir::Value getParameter(unsigned index) const;

  Builder &b;
  mlir::Block &body;
  const Target &target;
  mlir::func::FuncOp function;
  llvm::SmallVector<Memory> buffers;
  llvm::StringMap<Lanes> sizes;
  int64_t scratchBytes = 0;
};

/// Picks lanes by number; those of `rhs` follow those of `lhs`.
Lanes pickLanes(Lanes lhs, Lanes rhs, llvm::ArrayRef<int64_t> lanes);
/// `count` lanes from `first` on. One lane gives a scalar.
Lanes extract(Lanes x, int64_t first, int64_t count);
/// The same bits as a vector of `element`, which may differ in width.
Lanes reinterpret(Lanes x, mlir::Type element);
/// Calls an LLVM intrinsic whose result is like its first operand.
Lanes callIntrinsic(llvm::StringRef name, llvm::ArrayRef<Lanes> operands);

template <typename T, typename U>
T ceilDiv(T dividend, U divisor) {
  return (dividend + (divisor - 1)) / divisor;
}
template <typename T>
T roundUp(T value, int64_t multiple) {
  return ceilDiv(value, multiple) * multiple;
}
/// Whether `dim` is known to be a multiple of `factor`.
bool isMultiple(const Dim &dim, int64_t factor);

} // namespace cogway::codegen

#endif // COGWAY_LIB_CODEGEN_KERNEL_H
