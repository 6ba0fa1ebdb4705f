// The skeletons that make and read sparse messages. A workgroup is one team,
// and takes a consecutive part of the dense tensor.

#include "lib/CodeGen/ElementEmitter.h"
#include "lib/CodeGen/Skeletons.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace cogway::train;

namespace cogway::codegen {
namespace {

class SparseSkeleton {
public:
  explicit SparseSkeleton(Kernel &kernel)
      : kernel(kernel), layout(kernel.layOutSweep()), team(layout.team),
        width(layout.width), i32(kernel.getBuilder().getI32Type()),
        i64(kernel.getBuilder().getI64Type()) {}

  /// A histogram of the gaps between the limits, summed from the top.
  void emit(CountAtLeastOp op) {
    int64_t limits = op.getType().getShape().back().getBound();
    forEachPart(op.getInput(), op.getPart(), [&](Lanes part) {
      // The first gap is for what is below all limits.
      Memory gaps = kernel.allocate(limits + 1).as(i32);
      shareOut(kernel.size(limits + 1),
               [&](Lanes gap) { (gaps + gap).store(integer(0)); });
      kernel.synchronize(team);
      Lanes low = read(op.getLow(), {});
      sweep(op.getInput(), begin + kernel.getThread() * width, end, team, {},
            [&](Lanes, Lanes magnitudes, ArrayRef<Lanes>) {
              Lanes counts = magnitudes >= low;
              kernel.when(anyLane(counts), [&] {
                Lanes gap =
                    min((magnitudes - low) >> op.getShift(), limits - 1);
                gap = select(counts, gap + 1, 0);
                for (int64_t lane = 0; lane < width; ++lane)
                  kernel.increment(gaps + extract(gap, lane, 1).convert(i64));
              });
              return LanesList();
            });
      kernel.synchronize(team);

      int64_t each = ceilDiv(limits, team);
      Lanes first = kernel.getThread() * each;
      auto addUp = [&](Lanes start, bool stores) {
        return kernel.loop(
            first, min(first + each, limits), 1, start,
            [&](Lanes fromTop, ArrayRef<Lanes> sums) {
              Lanes sum = sums[0] + (gaps + (limits - fromTop)).load();
              if (stores)
                (kernel.getOutput(0) + (part * limits + (limits - 1 - fromTop)))
                    .store(sum);
              return LanesList{sum};
            });
      };
      addUp(team == 1 ? integer(0) : sumEarlier(addUp(integer(0), false))[0],
            true);
      kernel.synchronize(team);
    });
  }

  /// Each thread takes a consecutive range, so its entries are consecutive too.
  void emit(TakeAtLeastOp op) {
    Value input = op.getInput();
    forEachPart(input, op.getPart(), [&](Lanes part) {
      Lanes threshold = read(op.getThreshold(), {});
      Lanes wanted = kernel.size(op.getType().getShape().back());
      LanesList counts = sumParts(op.getCounts(), threshold, part);
      Lanes mostTies = wanted.convert(i32) - counts.pop_back_val();

      int64_t each = roundUp(ceilDiv(op.getPart(), team), width);
      Lanes first = begin + kernel.getThread() * each;
      Lanes last = max(first, min(first + each, end));
      if (team > 1)
        for (auto [count, earlier] : llvm::zip_equal(
                 counts, sumEarlier(countOwn(input, first, last, threshold))))
          count = count + earlier;

      auto take = [&](Lanes index, ArrayRef<Lanes> before) {
        Lanes bits = read(input, {Index{index}}).bitcast(i32);
        Lanes isAbove = (bits & INT32_MAX) > threshold;
        Lanes isTie =
            equal(bits & INT32_MAX, threshold) & (before[1] < mostTies);
        Lanes place = (before[0] + min(before[1], mostTies)).convert(i64);
        kernel.when((isAbove | isTie) & (place >= 0) & (place < wanted), [&] {
          (kernel.getOutput(0) + place).store(index.convert(i32));
          (kernel.getOutput(0) + (wanted + place)).store(bits);
        });
        return LanesList{before[0] + isAbove.convert(i32),
                         before[1] + isTie.convert(i32)};
      };
      sweep(input, first, last, 1, counts,
            [&](Lanes index, Lanes magnitudes, ArrayRef<Lanes> before) {
              Lanes bar = threshold - (before[1] < mostTies).convert(i32);
              return kernel.choose(
                  anyLane(magnitudes > bar),
                  [&] {
                    return kernel.loop(index, min(index + width, last), 1,
                                       before, take);
                  },
                  [&] { return LanesList(before); });
            });
      kernel.synchronize(team);
    });
  }

  /// The result already holds the input.
  void emit(EraseOp op) {
    constexpr int64_t kEntries = 4096;
    const Dim &entries = op.getMessage().getType().getShape().back();
    Lanes elements = kernel.size(product(op.getType().getShape()));
    forEachPart(entries, kEntries, [&](Lanes) {
      Lanes count = select(read(op.getCondition(), {}), end - begin, 0);
      shareOut(count, [&](Lanes entry) {
        Lanes index = readIndex(op.getMessage(), kernel.size(0), begin + entry);
        kernel.when((index >= 0) & (index < elements), [&] {
          (kernel.getOutput(0) + index).store(kernel.number(0));
        });
      });
    });
  }

  /// A message names no index twice, so only messages need to take turns.
  void emit(DensifyOp op) {
    constexpr int64_t kElements = 32768;
    Value messages = op.getMessages();
    const Dim &ranks = typeOf(messages).getShape().front();
    Dim elements = product(op.getType().getShape());
    forEachPart(elements, kElements, [&](Lanes) {
      Memory result = kernel.getOutput(0);
      Lanes first = begin + kernel.getThread() * width;
      kernel.loopLanes(end - first, width, team * width,
                       isMultiple(elements, width), {},
                       [&](Lanes i, Lanes mask, ArrayRef<Lanes>) {
                         result.advance(first + i, width)
                             .store(kernel.number(0).splat(width), mask);
                         return LanesList();
                       });
      // Where this part's entries start and end in each message.
      Memory edges = kernel.allocate(2 * ranks.getBound()).as(i32);
      shareOut(kernel.size(ranks * 2), [&](Lanes edge) {
        Lanes index = select(equal(edge % 2, 0), begin, end);
        (edges + edge)
            .store(countBelow(messages, edge / 2, index).convert(i32));
      });
      kernel.synchronize(team);
      kernel.loop(kernel.size(0), kernel.size(ranks), 1, [&](Lanes rank) {
        Lanes start = (edges + rank * 2).load().convert(i64);
        Lanes stop = (edges + (rank * 2 + 1)).load().convert(i64);
        shareOut(stop - start, [&](Lanes i) {
          Lanes index = readIndex(messages, rank, start + i);
          Lanes bits = read(messages, {{rank}, {kernel.size(1)}, {start + i}});
          kernel.when((index >= begin) & (index < end), [&] {
            Lanes sum = (result + index).load();
            (result + index).store(sum + bits.bitcast(sum.getElement()));
          });
        });
        kernel.synchronize(team);
      });
    });
  }

private:
  Lanes integer(int64_t value) const { return kernel.size(value).convert(i32); }

  Lanes read(Value value, const Indices &indices) const {
    return ElementEmitter(kernel, 1).emit(value, indices);
  }

  Lanes readIndex(Value messages, Lanes rank, Lanes entry) const {
    return read(messages, {{rank}, {kernel.size(0)}, {entry}}).convert(i64);
  }

  /// Ends the function. `work` finds its range in `begin` and `end`.
  void forEachPart(const Dim &size, int64_t part,
                   function_ref<void(Lanes)> work) {
    isWhole = isMultiple(size, width) && part % width == 0;
    isAligned = part % width == 0;
    kernel.forWorkgroup({ceilDiv(kernel.size(size), part),
                         ceilDiv(size.getBound(), part), team},
                        [&](Lanes id) {
                          begin = id * part;
                          end = min(begin + part, kernel.size(size));
                          work(id);
                        });
  }

  void forEachPart(Value vector, int64_t part, function_ref<void(Lanes)> work) {
    forEachPart(typeOf(vector).getShape().front(), part, work);
  }

  /// Deals the numbers below `count` out to the team.
  void shareOut(Lanes count, function_ref<void(Lanes)> work) const {
    kernel.loop(kernel.getThread(), count, team, work);
  }

  /// Gives `work` the index and the magnitudes of every `stride`th vector from
  /// `first` to `last`. Lanes past the end are -1.
  LanesList
  sweep(Value input, Lanes first, Lanes last, int64_t stride,
        ArrayRef<Lanes> initial,
        function_ref<LanesList(Lanes, Lanes, ArrayRef<Lanes>)> work) const {
    return kernel.loopLanes(
        last - first, width, stride * width, isWhole, initial,
        [&](Lanes i, Lanes mask, ArrayRef<Lanes> carried) {
          Index index{first + i,
                      isAligned ? Index::Kind::FromAligned : Index::Kind::From};
          Lanes magnitudes = ElementEmitter(kernel, width, mask)
                                 .emitVector(input, {index})
                                 .bitcast(i32) &
                             INT32_MAX;
          return work(index.value,
                      mask ? select(mask, magnitudes, -1) : magnitudes,
                      carried);
        });
  }

  /// How many elements of the parts before `part` are above `threshold`, how
  /// many of them equal it, and how many of all parts are above it.
  LanesList sumParts(Value counts, Lanes threshold, Lanes part) {
    ArrayRef<Dim> shape = typeOf(counts).getShape();
    Lanes digit = (threshold & (shape[1].getBound() - 2)).convert(i64);
    LanesList sums = kernel.loop(
        kernel.getThread(), kernel.size(shape[0]), team,
        LanesList(3, integer(0)), [&](Lanes other, ArrayRef<Lanes> sums) {
          Lanes above = read(counts, {{other}, {digit + 1}});
          Lanes ties = read(counts, {{other}, {digit}}) - above;
          return LanesList{sums[0] + select(other < part, above, 0),
                           sums[1] + select(other < part, ties, 0),
                           sums[2] + above};
        });
    return kernel.reduceTeam(team, sums,
                             [](size_t, Lanes a, Lanes b) { return a + b; });
  }

  /// How many elements from `first` to `last` are above `threshold`, and how
  /// many equal it.
  LanesList countOwn(Value input, Lanes first, Lanes last,
                     Lanes threshold) const {
    LanesList counts = sweep(
        input, first, last, 1, LanesList(2, integer(0).splat(width)),
        [&](Lanes, Lanes magnitudes, ArrayRef<Lanes> sums) {
          return LanesList{sums[0] + (magnitudes > threshold).convert(i32),
                           sums[1] + equal(magnitudes, threshold).convert(i32)};
        });
    for (Lanes &count : counts)
      count = reduceLanes(count, [](Lanes a, Lanes b) { return a + b; });
    return counts;
  }

  /// For each of `values`, its sum over the team's earlier threads.
  LanesList sumEarlier(ArrayRef<Lanes> values) {
    Lanes thread = kernel.getThread();
    LanesList earlier;
    for (Lanes value : values) {
      Memory sums = kernel.allocate(team).as(i32);
      Lanes sum = value;
      for (int64_t reach = 1; reach < team; reach *= 2) {
        (sums + thread).store(sum);
        kernel.synchronize(team);
        sum = sum + select(thread >= reach,
                           (sums + max(thread - reach, 0)).load(), 0);
        kernel.synchronize(team);
      }
      earlier.push_back(sum - value);
    }
    return earlier;
  }

  /// How many of a message's indices are below `index`.
  Lanes countBelow(Value messages, Lanes rank, Lanes index) const {
    const Dim &entries = typeOf(messages).getShape().back();
    Lanes bits = kernel.size(llvm::bit_width<uint64_t>(entries.getBound()));
    return kernel
        .loop(kernel.size(0), bits, 1, kernel.size(0),
              [&](Lanes turn, ArrayRef<Lanes> count) {
                Lanes more = count[0] + (turn.like(1) << (bits - 1 - turn));
                return kernel.choose(
                    more <= kernel.size(entries),
                    [&] {
                      return LanesList{
                          select(readIndex(messages, rank, more - 1) < index,
                                 more, count[0])};
                    },
                    [&] { return LanesList(count); });
              })
        .front();
  }

  Kernel &kernel;
  SweepLayout layout;
  int64_t team, width;
  Type i32, i64;
  /// The workgroup's range; whether it starts on a vector, and ends on one too.
  Lanes begin, end;
  bool isAligned = false, isWhole = false;
};

} // namespace

void emitSparse(Kernel &kernel, Operation *op) {
  llvm::TypeSwitch<Operation *>(op)
      .Case<CountAtLeastOp, TakeAtLeastOp, EraseOp, DensifyOp>(
          [&](auto sparse) { SparseSkeleton(kernel).emit(sparse); })
      .DefaultUnreachable("a skeleton op needs a skeleton");
}

} // namespace cogway::codegen
