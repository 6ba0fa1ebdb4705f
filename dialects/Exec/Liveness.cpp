// When slices are live, and the checks that commands leave them intact.

#include "dialects/Exec/Ops.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/TypeSwitch.h"

#include <deque>
#include <map>

using namespace mlir;

namespace cogway::exec {

std::vector<Lifetime> computeLifetimes(EntryOp entry) {
  // An op with a region spans from its own number to its last child's.
  DenseMap<Operation *, int64_t> starts, ends;
  entry.walk<WalkOrder::PreOrder>([&](Operation *op) {
    auto now = static_cast<int64_t>(starts.size());
    starts[op] = ends[op] = ends[op->getParentOp()] = ends[entry] = now;
    return isa<LaunchOp>(op) ? WalkResult::skip() : WalkResult::advance();
  });

  std::vector<Lifetime> lifetimes;
  entry.walk([&](SliceOp slice) {
    Lifetime lifetime{slice, ends[entry], 0};
    for (Operation *user : slice->getUsers()) {
      // A slice from outside a loop lasts for all of its iterations.
      Operation *span = slice->getBlock()->findAncestorOpInBlock(*user);
      lifetime.first =
          std::min(lifetime.first, isa<InputOp>(user) ? 0 : starts[span]);
      lifetime.last = std::max(lifetime.last,
                               isa<OutputOp>(user) ? ends[entry] : ends[span]);
    }
    if (!slice->use_empty())
      lifetimes.push_back(lifetime);
  });
  return lifetimes;
}

/// The slices that a command writes.
static SmallVector<Value> getWritten(Operation *command) {
  return llvm::TypeSwitch<Operation *, SmallVector<Value>>(command)
      .Case<LaunchOp, DispatchOp, StartOp>(
          [](auto op) { return SmallVector<Value>(op.getOuts()); })
      .Default(SmallVector<Value>());
}

static LogicalResult verifyCollectives(EntryOp entry) {
  std::deque<StartOp> started;
  // Whether the collective that holds a slice writes it.
  llvm::SmallDenseMap<Operation *, SmallVector<bool, 1>> held;
  auto isDisturbed = [&](Operation *command, Value buffer) {
    auto found = held.find(getSlice(buffer));
    return found != held.end() && !found->second.empty() &&
           (found->second.back() ||
            llvm::is_contained(getWritten(command), buffer));
  };
  WalkResult walk = entry.walk([&](Operation *op) -> WalkResult {
    if (isa<WaitOp>(op)) {
      if (started.empty() ||
          !llvm::equal(started.front()->getOperands(), op->getOperands()))
        return op->emitOpError("must name the oldest collective's slices");
      for (Value buffer : op->getOperands())
        held[getSlice(buffer)].pop_back();
      started.pop_front();
      return success();
    }
    if (!isa<ExecDialect>(op->getDialect()))
      return success();
    for (Value buffer : op->getOperands())
      if (isDisturbed(op, buffer))
        return op->emitOpError("uses a slice that a collective still holds");
    if (auto start = dyn_cast<StartOp>(op)) {
      for (OpOperand &use : op->getOpOperands())
        held[getSlice(use.get())].push_back(use.getOperandNumber() >=
                                            start.getIns().size());
      started.push_back(start);
    }
    return success();
  });
  if (!walk.wasInterrupted() && !started.empty())
    return started.front().emitOpError("is never waited for");
  return failure(walk.wasInterrupted());
}

/// Replays the commands with a map of who owns each range, and fails when a
/// command uses a slice whose range another slice has taken since. This shares
/// nothing with the planner, not even `computeLifetimes`.
LogicalResult EntryOp::verifyRegions() {
  std::map<int64_t, SliceOp> owners;
  DenseMap<Operation *, SliceOp> evictedBy;
  auto touch = [&](Operation *command, Value buffer) -> LogicalResult {
    SliceOp slice = getSlice(buffer);
    if (SliceOp other = evictedBy.lookup(slice)) {
      InFlightDiagnostic error =
          command->emitOpError("uses a slice that another has overwritten");
      error.attachNote(other.getLoc()) << "the other slice";
      return error;
    }
    if (slice.getBytes() == 0)
      return success();
    auto next = owners.lower_bound(slice.getOffset() + slice.getBytes());
    while (next != owners.begin()) {
      SliceOp owner = std::prev(next)->second;
      if (owner.getOffset() + owner.getBytes() <= slice.getOffset())
        break;
      if (owner != slice)
        evictedBy[owner] = slice;
      owners.erase(std::prev(next));
    }
    owners[slice.getOffset()] = slice;
    return success();
  };
  auto run = [&](Operation *command) {
    // Twice, so that the operands are also checked against one another.
    for (int pass = 0; pass < 2; ++pass)
      for (Value buffer : command->getOperands())
        if (failed(touch(command, buffer)))
          return false;
    return true;
  };
  auto runAll = [&](auto &&commands) {
    return llvm::all_of(commands, [&](auto command) { return run(command); });
  };

  if (!runAll(getBody()->getOps<InputOp>()))
    return failure();
  for (Operation &op : *getBody()) {
    auto repeat = dyn_cast<RepeatOp>(op);
    if (!repeat && !isa<InputOp, OutputOp>(op) && !run(&op))
      return failure();
    // A second iteration shows what the first one overwrote. Slices inside the
    // loop start afresh each time.
    for (int iteration = 0; repeat && iteration < 2; ++iteration) {
      for (SliceOp local : repeat.getOps<SliceOp>()) {
        evictedBy.erase(local);
        if (auto owner = owners.find(local.getOffset());
            owner != owners.end() && owner->second == local)
          owners.erase(owner);
      }
      if (!runAll(llvm::make_pointer_range(*repeat.getBody())))
        return failure();
    }
  }
  return success(runAll(getBody()->getOps<OutputOp>()) &&
                 succeeded(verifyCollectives(*this)));
}

} // namespace cogway::exec
