// The function that a kernel becomes: its arguments, its control flow, and the
// little that the skeletons need from a target.

#ifndef COGWAY_LIB_CODEGEN_KERNEL_H
#define COGWAY_LIB_CODEGEN_KERNEL_H

#include "cogway/Target/Machine.h"
#include "dialects/Train/Ops.h"
#include "lib/CodeGen/Layouts.h"
#include "lib/CodeGen/Memory.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace cogway::codegen {

using train::Dim;
using LanesList = llvm::SmallVector<Lanes>;

/// A kernel as `train` ops, with what its callers and its machine guarantee.
struct Source {
  llvm::StringRef name;
  mlir::Block *body;
  /// In the order in which kernels receive their values.
  llvm::ArrayRef<train::Symbol> symbols;
  /// Of each input and then each output, in bytes.
  llvm::SmallVector<int64_t> alignments;
  const Machine *machine;

  /// The tensor in each buffer, in the same order.
  llvm::SmallVector<train::TensorType> getBufferTypes() const;
};

/// Builds a function with a signature of runtime/ABI/Kernel.h. Sizes and
/// offsets are `i64` scalars. The code is that of one thread, and a CPU's
/// workgroup has only one.
class Kernel {
public:
  virtual ~Kernel() = default;

  Builder &getBuilder() const { return b; }
  mlir::Block &getBody() const { return *source.body; }
  mlir::ValueRange getResults() const { return getBody().back().getOperands(); }

  Memory getInput(mlir::BlockArgument argument) const;
  Memory getOutput(size_t result) const;
  /// An `i32` scalar argument.
  virtual Lanes getScalar(int64_t index) const = 0;
  Lanes size(const Dim &dim) const;
  Lanes number(double value) const;
  /// What `reduction` starts from.
  Lanes getIdentity(train::ReduceOp reduction) const;
  /// 0, 1, 2 and so on, as `i32`.
  Lanes laneNumbers(int64_t width) const;
  /// Which of `width` lanes are below `count`.
  Lanes firstLanes(Lanes count, int64_t width) const;
  /// `lanes` rounded to the element type of `value`.
  Lanes roundFor(mlir::Value value, Lanes lanes) const;

  /// The counter has the type of `begin`.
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

  // How work is shared out.

  virtual RowLayout layOutRows(const RowWork &work) const = 0;
  virtual ScatterLayout layOutScatter(const Dim &rows,
                                      int64_t columns) const = 0;
  virtual SweepLayout layOutSweep() const = 0;
  /// How many independent loads a thread should issue before it needs one.
  virtual int64_t getLoadsInFlight() const = 0;
  /// Ends the function. `work` emits one workgroup, given its number.
  virtual void forWorkgroup(const Grid &grid,
                            llvm::function_ref<void(Lanes)> work) = 0;
  /// This thread's number in its workgroup.
  virtual Lanes getThread() const = 0;
  /// `count` 32-bit words of the workgroup's own memory, as `f32`.
  virtual Memory allocate(int64_t count) = 0;
  /// Adds 1 to an `i32` there, which other threads may do at the same time.
  virtual void increment(Memory counter) const = 0;

  // How the threads of a team cooperate. All of them must make each call.

  /// Orders the team's earlier accesses to memory before its later ones.
  virtual void synchronize(int64_t team) const = 0;
  /// Gives every thread the combination of all threads' `values[i]`, in an
  /// order that only `team` decides. Synchronize before the same call runs
  /// again.
  virtual LanesList
  reduceTeam(int64_t team, llvm::ArrayRef<Lanes> values,
             llvm::function_ref<Lanes(size_t, Lanes, Lanes)> combine) = 0;
  /// Calls `work` with the numbers below `count` that match, in order and some
  /// at a time, and with how many of them count: the rest repeat the last. The
  /// team is that of a `ScatterLayout`.
  virtual void
  forEachMatch(Lanes count, llvm::function_ref<Lanes(Lanes)> matches,
               llvm::function_ref<void(llvm::ArrayRef<Lanes>, Lanes)> work) = 0;

protected:
  /// Starts a function at the builder's insertion point.
  Kernel(Builder &builder, const Source &source, llvm::StringRef name,
         mlir::TypeRange parameters, mlir::TypeRange results);

  mlir::Value getParameter(size_t index) const;
  /// Takes the address of the dimensions' values, and that of each buffer.
  void bindArguments(mlir::Value dimensions, mlir::ValueRange addresses);
  /// Replaces each op for which `expand` gives lanes.
  void expandOps(llvm::function_ref<Lanes(mlir::Operation *)> expand);
  /// The nearest `bf16` value, still as an `f32`.
  virtual Lanes roundToBF16(Lanes x) const = 0;

  Builder &b;
  const Source &source;
  mlir::func::FuncOp function;

private:
  llvm::SmallVector<Memory> buffers;
  llvm::StringMap<Lanes> sizes;
};

llvm::SmallVector<mlir::Value> toValues(llvm::ArrayRef<Lanes> list);
/// Picks lanes by number; those of `rhs` follow those of `lhs`.
Lanes pickLanes(Lanes lhs, Lanes rhs, llvm::ArrayRef<int64_t> lanes);
/// `count` lanes from `first` on. One lane gives a scalar.
Lanes extract(Lanes x, int64_t first, int64_t count);
/// A vector of these scalars.
Lanes join(llvm::ArrayRef<Lanes> scalars);
/// Combines all lanes into a scalar, in a fixed order.
Lanes reduceLanes(Lanes x, llvm::function_ref<Lanes(Lanes, Lanes)> combine);
/// Whether any lane of a mask is set.
Lanes anyLane(Lanes mask);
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
/// The greatest number that `dim` is known to be a multiple of.
int64_t getMultiple(const Dim &dim);
inline bool isMultiple(const Dim &dim, int64_t factor) {
  return getMultiple(dim) % factor == 0;
}

} // namespace cogway::codegen

#endif // COGWAY_LIB_CODEGEN_KERNEL_H
