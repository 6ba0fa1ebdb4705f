// The `exec` dialect does not say what a buffer is for, so phases and kinds are
// read from the flow of data, and no pass has to keep any marks up to date.

#include "lib/Driver/PlanTimeline.h"

#include "dialects/Exec/Ops.h"
#include "runtime/ABI/Kernel.h"
#include "runtime/ABI/Names.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace cogway::driver {
namespace {

using Moment = Timeline::Moment;

/// What a slice holds from one write to the next. Times are indices of
/// commands.
struct Contents {
  int64_t bytes;
  size_t first, last;
  /// Whether the host wrote it, or a loop writes it anew in each iteration.
  bool isInput = false, isLocal = false;
  /// The contents that this was computed from, in place.
  std::optional<size_t> replaces = std::nullopt;
  bool isGradient = false;
};

/// A dispatch, an end of a collective or a whole loop, as the indices of the
/// contents that it reads.
using Command = SmallVector<size_t>;

class StepTracer {
public:
  StepTracer(exec::EntryOp entry, int64_t transient) : transient(transient) {
    for (auto input : entry.getOps<exec::InputOp>())
      write(exec::getSlice(input.getSlice()), 0).isInput = true;
    for (Operation &op : *entry.getBody())
      if (isa<exec::DispatchOp, exec::RepeatOp, exec::StartOp, exec::WaitOp>(
              op))
        addCommand(op);
    for (auto output : entry.getOps<exec::OutputOp>())
      if (auto found = current.find(exec::getSlice(output.getSlice()));
          found != current.end() && !commands.empty()) {
        contents[found->second].last = commands.size() - 1;
        outputs[output.getPortName()] = found->second;
      }
  }

  size_t size() const { return commands.size(); }

  /// Where the commands that `output` needs give way to those that it does not.
  /// The schedule may move a few of either across, so this is the place that
  /// has the fewest on the wrong side.
  size_t findEndOf(StringRef output) const {
    std::vector<bool> isNeeded(size());
    if (auto found = outputs.find(output); found != outputs.end())
      isNeeded[contents[found->second].first] = true;
    for (size_t time = size(); time-- > 0;)
      if (isNeeded[time])
        for (size_t read : commands[time])
          if (!contents[read].isInput)
            isNeeded[contents[read].first] = true;

    size_t end = 0;
    int64_t lead = 0, greatestLead = 0;
    for (size_t time = 0; time < size(); ++time) {
      lead += isNeeded[time] ? 1 : -1;
      if (lead > greatestLead) {
        greatestLead = lead;
        end = time + 1;
      }
    }
    return end;
  }

  std::vector<Moment> getMoments(size_t backwardStart, size_t updateStart) {
    markGradients(updateStart);
    // Each change is added up from the moment at which it happens.
    std::vector<Moment> moments(size() + 1);
    for (const Contents &held : contents) {
      bool isKept = !held.isLocal && held.first < backwardStart &&
                    held.last >= backwardStart;
      auto kind = held.isGradient ? &Moment::gradientBytes
                  : isKept        ? &Moment::keptBytes
                                  : &Moment::temporaryBytes;
      // For that one command, the contents that it replaces count.
      size_t first = held.first + (held.replaces ? 1 : 0);
      moments[first].*kind += held.bytes;
      moments[std::min(held.last + 1, size())].*kind -= held.bytes;
    }
    moments.pop_back();
    for (size_t time = 1; time < size(); ++time)
      for (auto kind : {&Moment::keptBytes, &Moment::gradientBytes,
                        &Moment::temporaryBytes})
        moments[time].*kind += moments[time - 1].*kind;
    return moments;
  }

private:
  Contents &write(exec::SliceOp slice, size_t time) {
    current[slice] = contents.size();
    return contents.emplace_back(
        Contents{abi::getPlannedBytes(slice.getBytes()), time, time});
  }

  void addCommand(Operation &op) {
    size_t time = size();
    Command &command = commands.emplace_back();
    llvm::SetVector<exec::SliceOp> read, written;
    auto note = [&](ValueRange ins, ValueRange outs) {
      read.insert_range(llvm::map_range(ins, exec::getSlice));
      written.insert_range(llvm::map_range(outs, exec::getSlice));
    };
    op.walk(
        [&](exec::DispatchOp each) { note(each.getIns(), each.getOuts()); });
    if (auto start = dyn_cast<exec::StartOp>(op))
      note(start.getIns(), start.getOuts());
    if (isa<exec::WaitOp>(op))
      note(op.getOperands(), {});
    for (exec::SliceOp slice : read)
      if (auto found = current.find(slice); found != current.end()) {
        command.push_back(found->second);
        contents[found->second].last = time;
      }
    for (exec::SliceOp slice : written) {
      if (slice.getOffset() >= transient && !op.isAncestor(slice)) {
        std::optional<size_t> old;
        if (read.contains(slice) && current.contains(slice))
          old = current[slice];
        write(slice, time).replaces = old;
      }
    }
    if (auto loop = dyn_cast<exec::RepeatOp>(op))
      contents.push_back({.bytes = measureLocals(loop),
                          .first = time,
                          .last = time,
                          .isLocal = true});
  }

  /// The most that a loop's own slices hold at once.
  static int64_t measureLocals(exec::RepeatOp loop) {
    std::vector<exec::Lifetime> locals =
        exec::computeLifetimes(loop->getParentOfType<exec::EntryOp>());
    std::erase_if(locals, [&](const exec::Lifetime &lifetime) {
      return !loop->isAncestor(lifetime.slice);
    });
    int64_t most = 0;
    for (const exec::Lifetime &newest : locals) {
      int64_t bytes = 0;
      for (auto [slice, first, last] : locals)
        if (first <= newest.first && newest.first <= last)
          bytes += abi::getPlannedBytes(slice.getBytes());
      most = std::max(most, bytes);
    }
    return most;
  }

  /// A gradient lasts into the update, as do the sums that grow into it in
  /// place. Where there are accumulators, it is added to them as soon as it is
  /// made.
  void markGradients(size_t updateStart) {
    for (Contents &held : llvm::reverse(contents)) {
      held.isGradient |=
          !held.isInput && held.first < updateStart && held.last >= updateStart;
      if (held.isGradient && held.replaces)
        contents[*held.replaces].isGradient = true;
    }
  }

  int64_t transient;
  std::vector<Command> commands;
  std::vector<Contents> contents;
  DenseMap<Operation *, size_t> current;
  llvm::StringMap<size_t> outputs;
};

} // namespace

Timeline traceMemory(ModuleOp module) {
  int64_t transient = exec::findOnly<exec::ArenaOp>(module).getTransient();
  auto find = [&](StringRef name) {
    return module.lookupSymbol<exec::EntryOp>(name);
  };
  exec::EntryOp step = find(abi::entry::kStep);
  StepTracer pass(step ? step : find(abi::entry::kAccumulate), transient);

  Timeline timeline;
  timeline.backwardStart = pass.findEndOf(abi::output::kLoss);
  bool updates = step && step.getOps<exec::SendOp>().empty();
  timeline.updateStart = updates
                             ? std::max(pass.findEndOf(abi::output::kGradNorm),
                                        timeline.backwardStart)
                             : pass.size();
  timeline.moments =
      pass.getMoments(timeline.backwardStart, timeline.updateStart);
  if (!step)
    llvm::append_range(
        timeline.moments,
        StepTracer(find(abi::entry::kUpdate), transient).getMoments(0, 0));
  return timeline;
}

} // namespace cogway::driver
