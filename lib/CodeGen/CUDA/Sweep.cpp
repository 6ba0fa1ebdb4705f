#include "lib/CodeGen/CUDA/Sweep.h"

#include <bit>

using namespace mlir;
using namespace cogway::train;

namespace cogway::codegen {

using namespace cuda;

static constexpr int64_t kUnit = TensorCores::kUnit;

/// A thread's registers, with those for addresses and for split digits.
static int64_t estimateRegisters(const SweepWork &work,
                                 const SweepShape &shape) {
  bool isLow = isHalf(work.element);
  // In f32, dropout's random bits take as much room as one more matrix.
  int64_t matrices = work.operands + (work.drops && !isLow);
  int64_t each =
      (work.results * shape.channels + matrices * shape.stepRows) / 2;
  if (shape.holds)
    each += work.operands * shape.slices * shape.channels / 4;
  return shape.strips * each + (isLow ? 32 * shape.strips : 144);
}

/// Loads for each block of scores, with a share for each step's and each tile's
/// fixed work, and for copying a tile for few rows.
static double estimateCost(const SweepWork &work, const SweepShape &shape) {
  auto ratio = [](int64_t x, int64_t y) {
    return static_cast<double>(x) / static_cast<double>(y);
  };
  return ratio(work.operands + work.results, shape.strips) +
         ratio(kUnit * (shape.holds ? 1 : 1 + work.operands), shape.stepRows) +
         ratio(kUnit, shape.tileRows) + ratio(4 * kUnit, shape.getPanelRows());
}

/// Whether `shape.residents` blocks fit on a multiprocessor.
static bool fits(const SweepWork &work, const SweepShape &shape) {
  // Ada and the smaller Ampere cards give one block no more than the first.
  constexpr int64_t kSharedForBlock = 99 << 10, kSharedInAll = 224 << 10;
  constexpr int64_t kRegistersInAll = 512, kMostRegisters = 256;
  int64_t rowBytes =
      shape.slices * shape.channels * (isHalf(work.element) ? 2 : 4) +
      kChunkBytes;
  int64_t shared = work.operands * shape.getPanelRows() * rowBytes +
                   2 * shape.tileRows * (2 * rowBytes + kChunkBytes);
  // More blocks are no gain if they must be smaller.
  if (shape.residents > 1 && (shape.warps < 4 || shape.tileRows < 4 * kUnit ||
                              shape.stepRows < 2 * kUnit))
    return false;
  return shared <= std::min(kSharedForBlock, kSharedInAll / shape.residents) &&
         estimateRegisters(work, shape) <=
             std::min(kMostRegisters, kRegistersInAll / shape.residents) &&
         shape.getPanelRows() < 2 * std::max(work.longest, kUnit);
}

/// Takes the shape that reads shared memory least, among those that fit as many
/// times as is wanted, or else once.
SweepShape::SweepShape(const SweepWork &work) {
  bool isLow = isHalf(work.element);
  slices = ceilDiv(work.headSize * work.results, isLow ? 256 : 128);
  channels = roundUp(ceilDiv(work.headSize, slices), kUnit);

  double lowest = INFINITY;
  auto consider = [&](SweepShape &other) {
    for (bool held : {isLow, false}) {
      other.holds = held;
      if (fits(work, other) && estimateCost(work, other) < lowest) {
        lowest = estimateCost(work, other);
        *this = other;
      }
    }
  };
  SweepShape next = *this;
  for (int64_t wanted : {work.residents, int64_t{1}}) {
    next.residents = wanted;
    // Short examples are better off with more warps than with more strips.
    for (next.warps = 4; next.warps > 0; next.warps /= 2)
      for (next.strips = next.warps == 4 ? 2 : 1; next.strips > 0;
           --next.strips)
        for (next.tileRows = 64; next.tileRows >= kUnit; next.tileRows /= 2)
          for (next.stepRows = next.tileRows; next.stepRows >= kUnit;
               next.stepRows /= 2)
            consider(next);
    if (warps > 0)
      return;
  }
}

Sweep::Sweep(CUDAKernel &kernel, const AttentionSpec &spec, Side panelSide,
             ArrayRef<Value> operands, int64_t results, Type element,
             int64_t residents)
    : AttentionSkeleton(kernel, spec), kernel(kernel),
      shape({element, spec.headSize,
             getLongest(panelSide == Side::Queries ? spec.querySegments
                                                   : spec.keySegments)
                 .getBound(),
             std::ssize(operands), results, spec.rowKeys != nullptr,
             residents}),
      cores(kernel, element, shape.slices * shape.channels),
      panelSide(panelSide), element(element), operands(operands),
      thread(getThreadInBlock(kernel.getBuilder())) {}

Lanes Sweep::narrow(Lanes index) const {
  return index.convert(thread.getElement());
}
Lanes Sweep::widen(Lanes position) const {
  return position.convert(kernel.getBuilder().getI64Type());
}

Memory Sweep::allocateRows(int64_t rows) const {
  int64_t chunks = rows * cores.getPitch() / cores.getChunk();
  return kernel.allocate(chunks * kChunkBytes / 4).as(element);
}

/// An aligned buffer is copied without passing through registers. Any other
/// view is computed on the way.
void Sweep::copyChunk(Value matrix, Lanes row, Lanes head, Lanes channel,
                      Lanes exists, Memory to) const {
  int64_t chunk = cores.getChunk();
  // Even a row that is not copied has its index read.
  if (!kernel.getBody().getOps<GatherOp>().empty())
    row = select(exists, row, 0);
  Indices indices{{row}, locateChannels(head, channel, chunk)};
  bool isPadded = shape.slices * shape.channels > spec.headSize;
  Memory from = ElementEmitter(kernel, chunk).findInMemory(matrix, indices);
  if (from && from.getAlignment() >= kChunkBytes &&
      typeOf(matrix).getElement() == element)
    return startCopy(from, to,
                     isPadded ? exists & (channel < spec.headSize) : exists);
  Lanes mask =
      isPadded ? exists & maskChannels(channel, chunk) : exists.splat(chunk);
  to.store(select(
      mask, ElementEmitter(kernel, chunk, mask).emitVector(matrix, indices),
      0));
}

/// Rows past the example's end, and channels past the head's, become zeros.
void Sweep::startTile(Value matrix, Lanes head, const Span &example,
                      Lanes first, int64_t rows, Memory to) const {
  int64_t chunk = cores.getChunk(), width = shape.slices * shape.channels;
  int64_t across =
      std::min(kWarpThreads,
               static_cast<int64_t>(std::bit_ceil<uint64_t>(width / chunk)));
  int64_t down = shape.warps * kWarpThreads / across;
  auto copyRow = [&](Lanes row) {
    for (int64_t start = 0; start < width; start += across * chunk) {
      Lanes channel = thread % across * chunk + start;
      auto copy = [&] {
        copyChunk(matrix, example.start + widen(first + row), head, channel,
                  first + row < narrow(example.size),
                  to.advance(row * cores.getPitch() + channel, chunk));
      };
      if (start + across * chunk > width)
        kernel.when(channel < width, copy);
      else
        copy();
    }
  };
  // Unrolling more than a few rows would fill the registers with addresses.
  if (rows % down != 0 || rows / down > 4)
    return kernel.loop(thread / across, thread.like(static_cast<double>(rows)),
                       down, copyRow);
  for (int64_t row = 0; row < rows; row += down)
    copyRow(thread / across + row);
}

void Sweep::forEachPanel(function_ref<void(Lanes)> work) {
  bool keepsQueries = panelSide == Side::Queries;
  Value segments = keepsQueries ? spec.querySegments : spec.keySegments;
  int64_t heads = keepsQueries ? spec.heads : spec.groups;
  int64_t rows = shape.getPanelRows();
  Dim others = getExamples() * (heads * shape.slices);
  Lanes panels = ceilDiv(kernel.size(getLongest(segments)), rows);
  Grid grid{kernel.size(others) * panels,
            others.getBound() * ceilDiv(getLongest(segments).getBound(), rows),
            shape.warps * kWarpThreads, shape.residents};

  kernel.forWorkgroup(grid, [&](Lanes id) {
    // The panels of a head run together and share its tiles in the cache. Those
    // with most to see go first.
    Lanes index = id % panels, rest = id / panels;
    panelFirst = narrow(keepsQueries ? panels - 1 - index : index) * rows;
    warpFirst =
        panelFirst + getWarp(kernel.getBuilder()) * (rows / shape.warps);
    firstChannel = narrow(rest % shape.slices) * shape.channels;
    Lanes head = rest / shape.slices % heads,
          example = rest / shape.slices / heads;
    kept = findSegment(segments, example);
    swept = findSegment(keepsQueries ? spec.keySegments : spec.querySegments,
                        example);

    kernel.when(panelFirst < narrow(kept.size), [&] {
      for (Value matrix : operands) {
        Memory tile = allocateRows(rows);
        startTile(matrix, head, kept, panelFirst, rows, tile);
        panel.push_back({tile + (warpFirst - panelFirst) * cores.getPitch(),
                         shape.strips,
                         {}});
      }
      work(head);
      synchronizeBlock(kernel.getBuilder());
    });
  });
}

LanesList
Sweep::sweep(std::array<Value, 2> matrices, Lanes head, Memory records,
             ArrayRef<Lanes> initial,
             function_ref<LanesList(const Step &, ArrayRef<Lanes>)> work) {
  int64_t rows = shape.tileRows;
  std::array tiles{allocateRows(2 * rows), allocateRows(2 * rows)};
  Memory ownRecords =
      records ? kernel.allocate(2 * rows * kRecordWords) : Memory();
  // Starts the tile at position `first`, into the buffers from row `to` on.
  auto start = [&](Lanes first, Lanes to) {
    for (auto [matrix, tile] : llvm::zip_equal(matrices, tiles))
      startTile(matrix, head, swept, first, rows,
                tile.advance(to * cores.getPitch(), cores.getChunk()));
    if (records)
      kernel.loop(thread, thread.like(static_cast<double>(rows)),
                  shape.warps * kWarpThreads, [&](Lanes row) {
                    startCopy(records + (swept.start + widen(first + row)) *
                                            kRecordWords,
                              ownRecords + (to + row) * kRecordWords,
                              first + row < narrow(swept.size));
                  });
  };
  auto finish = [&] {
    finishCopies(kernel.getBuilder());
    synchronizeBlock(kernel.getBuilder());
  };
  // The swept positions that any of `count` kept ones from `first` on can see.
  auto findSeen = [&](Lanes first, int64_t count) -> std::pair<Lanes, Lanes> {
    Lanes end = select(first < narrow(kept.size), narrow(swept.size), 0);
    if (!spec.causal)
      return {end.like(0), end};
    if (panelSide == Side::Keys)
      return {first, end};
    return {end.like(0), min(end, min(first + count, narrow(kept.size)))};
  };
  auto [begin, end] = findSeen(panelFirst, shape.getPanelRows());
  auto [warpBegin, warpEnd] =
      findSeen(warpFirst, shape.getPanelRows() / shape.warps);

  start(begin, begin.like(0));
  finish();
  if (shape.holds)
    for (TensorCores::Operand &operand : panel)
      cores.hold(operand);
  return kernel.loop(
      begin, end, rows, initial, [&](Lanes first, ArrayRef<Lanes> state) {
        Lanes buffer = (first - begin) & rows;
        kernel.when(first + rows < end,
                    [&] { start(first + rows, rows - buffer); });
        Lanes skipped =
            max(warpBegin - first, 0) / shape.stepRows * shape.stepRows;
        LanesList next = kernel.loop(
            skipped, min(warpEnd - first, rows), shape.stepRows, state,
            [&](Lanes row, ArrayRef<Lanes> carried) {
              Lanes offset = (buffer + row) * cores.getPitch();
              Step step{
                  first + row, {tiles[0] + offset, tiles[1] + offset}, {}};
              if (records)
                step.records = ownRecords.advance((buffer + row) * kRecordWords,
                                                  kRecordWords);
              return work(step, carried);
            });
        finish();
        return next;
      });
}

LanesList Sweep::multiply(size_t operand, Memory tile) const {
  return cores.multiplyTransposed(panel[operand], tile, shape.stepRows);
}

Lanes Sweep::getPositions(const Step &step) const {
  return cores.getColumns(shape.stepRows) + step.first;
}

Lanes Sweep::getDistances(const Step &step, int64_t row) const {
  Lanes ahead =
      getPosition(row) + narrow(swept.size - kept.size) - getPositions(step);
  return panelSide == Side::Queries ? ahead : 0 - ahead;
}

/// Only steps on the diagonal or at the example's end pay for a mask.
LanesList Sweep::findScores(const Step &step, Lanes head) const {
  auto isSeen = [&](Lanes keptPositions, Lanes sweptPositions, Lanes last) {
    Lanes exists = last < narrow(swept.size);
    Lanes inPast = panelSide == Side::Queries
                       ? isInPast(sweptPositions, keptPositions)
                       : isInPast(keptPositions, sweptPositions);
    return inPast ? exists & inPast : exists;
  };
  Lanes last = step.first + (shape.stepRows - 1);
  Lanes seesAll =
      panelSide == Side::Queries
          ? isSeen(warpFirst, last, last)
          : isSeen(warpFirst + (8 * getRowCount() - 1), step.first, last);

  LanesList products = multiply(0, step.tiles[0]), biases(getRowCount());
  if (spec.bias)
    for (int64_t row = 0; row < getRowCount(); ++row)
      biases[row] = loadBias(head, getDistances(step, row));
  auto findKeyRows = [&](int64_t row) {
    if (panelSide == Side::Keys)
      return getBatchRow(row);
    return swept.start + widen(min(getPositions(step), narrow(swept.size) - 1));
  };
  auto convert = [&](bool masks) {
    LanesList scores;
    Lanes positions = masks ? getPositions(step) : Lanes();
    for (int64_t row = 0; row < getRowCount(); ++row) {
      Lanes seen =
          masks ? isSeen(getPosition(row), positions, positions) : Lanes();
      if (spec.keyMask)
        seen = maskKeys(seen, findKeyRows(row));
      scores.push_back(toScores(products[row], seen, biases[row]));
    }
    return scores;
  };
  return kernel.choose(
      seesAll, [&] { return convert(false); },
      [&] {
        // Nothing is moved across this, so the branch stays a branch.
        synchronizeWarp(kernel.getBuilder());
        return convert(true);
      });
}

LanesList Sweep::addWeighted(ArrayRef<Lanes> sums, ArrayRef<Lanes> weights,
                             Memory tile) const {
  return cores.addWeighted(sums, weights, tile + firstChannel);
}

LanesList Sweep::getZeroSums() const {
  return LanesList(
      getRowCount(),
      kernel.number(0).splat(shape.channels / TensorCores::kThreadsPerRow));
}

Lanes Sweep::getPosition(int64_t row) const {
  return warpFirst + cores.getRow(row);
}

Lanes Sweep::getBatchRow(int64_t row) const {
  return kept.start + widen(min(getPosition(row), narrow(kept.size) - 1));
}

Lanes Sweep::ownsRow(int64_t row) const {
  return (getPosition(row) < narrow(kept.size)) & equal(firstChannel, 0);
}

void Sweep::storeOnce(int64_t row, function_ref<void()> store) const {
  kernel.when(ownsRow(row) & equal(cores.getFirstColumn(), 0), store);
}

void Sweep::storeSums(Value result, Lanes head, ArrayRef<Lanes> sums) const {
  for (int64_t row = 0; row < getRowCount(); ++row) {
    kernel.when(getPosition(row) < narrow(kept.size), [&] {
      Lanes batchRow = kept.start + widen(getPosition(row));
      Lanes first = widen(firstChannel + cores.getFirstColumn());
      for (int64_t lane = 0; lane < sums[row].getWidth(); lane += 2) {
        int64_t offset = lane * TensorCores::kThreadsPerRow;
        Lanes channel = first + offset, mask;
        if ((shape.slices - 1) * shape.channels + offset + 8 > spec.headSize)
          mask = maskChannels(channel, 2);
        storeChannels(result, batchRow, head, channel,
                      extract(sums[row], lane, 2), mask);
      }
    });
  }
}

} // namespace cogway::codegen
