// List scheduling of kernels for low peak memory.

#include "lib/Transforms/Support.h"

#include <deque>
#include <set>

using namespace mlir;
using namespace cogway::train;

namespace cogway {
#define GEN_PASS_DEF_SCHEDULE
#include "Transforms/Passes.h.inc"

namespace {
class Scheduler {
public:
  explicit Scheduler(Block &block) : block(block) {
    DenseSet<Operation *> rebuilds;
    for (auto barrier : llvm::make_early_inc_range(block.getOps<BarrierOp>())) {
      rebuilds.insert_range(barrier->getUsers());
      barrier.replaceAllUsesWith(barrier.getInput());
      barrier.erase();
    }
    if (auto function = dyn_cast<func::FuncOp>(block.getParentOp()))
      for (Signature signature(function);
           const Port &port : signature.getResults())
        if (port.role == kSends)
          sent.insert(port.tensor.get());
    for (Operation &op : block) {
      positions[&op] = tasks.size();
      Task &task = tasks.emplace_back();
      task.op = &op;
      task.reads = getReads(&op);
      task.isRebuild = rebuilds.contains(&op);
      for (Value value : task.reads) {
        readers[value].insert(positions[&op]);
        task.missing += value.getDefiningOp() != nullptr;
      }
    }
  }

  /// Notes that `next` takes the place of `old`.
  void addUpdate(Value old, Value next) {
    if (Operation *producer = next.getDefiningOp()) {
      tasks[positions[producer]].overwrites.push_back(old);
      updates[old] = producer;
    }
  }

  void run() {
    for (size_t index : llvm::seq(tasks.size()))
      review(index);
    size_t time = 0;
    while (!ready.empty() || !underWay.empty()) {
      if (mustAwait()) {
        release(underWay.front());
        underWay.pop_front();
      } else {
        emit(ready.extract(ready.begin()).value().second, time++);
      }
    }
    tasks.back().time = time;
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(
             llvm::reverse(block.without_terminator()))))
      sink(tasks[positions[op]]);
  }

private:
  enum class Urgency : uint8_t { Now, InOrder, Later };

  struct Task {
    Operation *op = nullptr;
    llvm::SmallSetVector<Value, 4> reads;
    SmallVector<Value> overwrites;
    /// Operands that are not computed yet.
    size_t missing = 0;
    /// Whether it read a barrier, and so already stands as late as it can.
    bool isRebuild = false;
    Urgency urgency = Urgency::InOrder;
    /// Its place in the schedule. One that sinks shares its reader's.
    std::optional<size_t> time;
  };

  bool mustAwait() const {
    // Enough to keep the link busy. An all-reduce is in place, and holds
    // nothing.
    constexpr size_t kMostHoldingMemory = 4;
    if (underWay.empty())
      return false;
    return ready.empty() || ready.begin()->first == Urgency::Later ||
           underWay.size() -
                   llvm::count_if(underWay, llvm::IsaPred<AllReduceOp>) >
               kMostHoldingMemory;
  }

  Urgency rate(size_t index) {
    const Task &task = tasks[index];
    int64_t growth = 0, read = 0;
    for (Value old : task.overwrites) {
      if (readers[old].size() > readers[old].count(index))
        return Urgency::Later;
      growth -= typeOf(old).getBytes();
    }
    if (isCollective(task.op))
      return Urgency::Now;
    if (task.isRebuild)
      return Urgency::InOrder;
    for (Value result : task.op->getResults())
      growth += sent.contains(result) ? 0 : typeOf(result).getBytes();
    for (Value value : task.reads) {
      if (!value.getDefiningOp())
        continue;
      read += typeOf(value).getBytes();
      if (readers[value].size() == 1)
        growth -= typeOf(value).getBytes();
    }
    return growth * 16 <= read ? Urgency::Now : Urgency::InOrder;
  }

  /// Rates a task anew, if it is ready. The terminator stays last.
  void review(size_t index) {
    Task &task = tasks[index];
    if (task.missing > 0 || task.time || index + 1 == tasks.size())
      return;
    ready.erase({task.urgency, index});
    task.urgency = rate(index);
    ready.emplace(task.urgency, index);
  }

  void emit(size_t index, size_t time) {
    Task &task = tasks[index];
    task.time = time;
    task.op->moveBefore(block.getTerminator());
    for (Value value : task.reads)
      readers[value].erase(index);
    for (Value value : task.reads) {
      if (readers[value].size() == 1)
        review(*readers[value].begin());
      if (Operation *update = updates.lookup(value))
        review(positions[update]);
    }
    if (isCollective(task.op))
      underWay.push_back(task.op);
    else
      release(task.op);
  }

  /// Makes the results of `op` available.
  void release(Operation *op) {
    for (Value result : op->getResults()) {
      for (size_t reader : llvm::to_vector(readers[result])) {
        --tasks[reader].missing;
        review(reader);
      }
    }
  }

  /// `isBeforeInBlock` would renumber the whole block after every move.
  bool isBefore(Operation *lhs, Operation *rhs) {
    auto getTime = [&](Operation *op) { return tasks[positions[op]].time; };
    if (getTime(lhs) != getTime(rhs))
      return getTime(lhs) < getTime(rhs);
    for (Operation *op = lhs->getNextNode(); op && getTime(op) == getTime(rhs);
         op = op->getNextNode())
      if (op == rhs)
        return true;
    return false;
  }

  /// Moves a kernel down to its first reader, if its results are larger than
  /// the operands that then live longer. A fill always qualifies.
  void sink(Task &task) {
    Operation *first = block.getTerminator();
    for (Operation *user : task.op->getUsers())
      if (user = block.findAncestorOpInBlock(*user); isBefore(user, first))
        first = user;
    if (first == task.op->getNextNode() || !task.overwrites.empty() ||
        isCollective(task.op) ||
        llvm::any_of(task.op->getResults(),
                     [&](Value result) { return sent.contains(result); }))
      return;

    int64_t saved = 0;
    for (Value result : task.op->getResults())
      saved += typeOf(result).getBytes();
    for (Value value : task.reads) {
      if (Operation *update = updates.lookup(value);
          update && isBefore(update, first))
        return;
      if (value.getDefiningOp() &&
          llvm::all_of(value.getUsers(), [&](Operation *user) {
            return isBefore(block.findAncestorOpInBlock(*user), first);
          }))
        saved -= typeOf(value).getBytes();
    }
    if (saved > 0) {
      task.op->moveBefore(first);
      task.time = tasks[positions[first]].time;
    }
  }

  Block &block;
  /// What leaves for the servers at once, and so holds no memory.
  DenseSet<Value> sent;
  std::vector<Task> tasks;
  DenseMap<Operation *, size_t> positions;
  /// The tasks that have yet to read each value.
  DenseMap<Value, llvm::SmallDenseSet<size_t>> readers;
  /// The kernel that replaces each state.
  DenseMap<Value, Operation *> updates;
  std::set<std::pair<Urgency, size_t>> ready;
  /// The collectives whose readers are held back, oldest first.
  std::deque<Operation *> underWay;
};
} // namespace

/// Awaits each collective before its first reader, and after all older ones.
static void insertAwaits(Block &block) {
  std::deque<Operation *> underWay;
  for (Operation &op : block) {
    auto isNeeded = [&, reads = getReads(&op)](Operation *collective) {
      return &op == block.getTerminator() ||
             llvm::any_of(reads, [&](Value value) {
               return value.getDefiningOp() == collective;
             });
    };
    for (; llvm::any_of(underWay, isNeeded); underWay.pop_front()) {
      Operation *oldest = underWay.front();
      Builder b(oldest->getLoc(), &op);
      auto await =
          AwaitOp::create(b, oldest->getResultTypes(), oldest->getResults());
      for (auto [started, arrived] :
           llvm::zip_equal(oldest->getResults(), await.getResults()))
        started.replaceAllUsesExcept(arrived, await);
    }
    if (isCollective(&op))
      underWay.push_back(&op);
  }
}

static void removeAwaits(Block &block) {
  for (AwaitOp await : llvm::make_early_inc_range(block.getOps<AwaitOp>())) {
    await.replaceAllUsesWith(await.getInputs());
    await.erase();
  }
}

namespace {
struct SchedulePass : impl::ScheduleBase<SchedulePass> {
  void runOnOperation() override {
    forEachCommandBlock(getOperation(), [](Block &block) {
      removeAwaits(block);
      Scheduler scheduler(block);
      for (auto [old, next] : getUpdates(block))
        if (old && next.getParentBlock() == &block)
          scheduler.addUpdate(old, next);
      scheduler.run();
      insertAwaits(block);
    });
  }
};
} // namespace

} // namespace cogway
