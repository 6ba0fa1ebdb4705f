#include "Races.h"

#include "Format.h"

namespace cogway::emulator {

static const char *getName(Space space) {
  return space == Space::Shared ? "shared" : "global";
}

void Races::startBlock(uint32_t block) {
  passBarrier();
  blockTime = time;
  blocks.emplace_back(time, block);
}

void Races::passWarpBarrier(const Warp &warp, const Plane &members,
                            Lanes active) {
  ++time;
  std::array<Plane, kWarpSize> &clocks = seen[warp.index];
  while (active) {
    Lanes group = members[getFirst(active)] & active;
    Plane merged{};
    forEachLane(group, [&](unsigned lane) {
      for (unsigned other = 0; other < kWarpSize; ++other)
        merged[other] = std::max(merged[other], clocks[lane][other]);
    });
    forEachLane(group, [&](unsigned lane) { merged[lane] = time; });
    forEachLane(group, [&](unsigned lane) { clocks[lane] = merged; });
    active &= ~group;
  }
}

bool Races::isOrdered(unsigned thread, uint32_t then, const Warp &warp,
                      unsigned lane) const {
  if (then < barrierTime)
    return then >= blockTime;
  unsigned other = thread % kWarpSize;
  return thread / kWarpSize == warp.index &&
         (other == lane || then < seen[warp.index][lane][other]);
}

void Races::addReaders(const Warp &warp, const Step &step, Lanes lanes,
                       Cell &cell) const {
  if (cell.readWarp != warp.index) {
    cell.otherReadWarp = warp.index;
    return;
  }
  // A write that comes after the new read comes after these as well.
  if (cell.readTime != time) {
    const Plane &clock = seen[warp.index][getFirst(lanes)];
    cell.readLanes &=
        findLanes([&](unsigned lane) { return clock[lane] <= cell.readTime; });
    cell.readTime = time;
  }
  if (!cell.readLanes)
    cell.readLine = step.line;
  cell.readLanes |= lanes;
}

std::string Races::describe(unsigned thread, uint32_t then,
                            uint32_t line) const {
  std::string text = formatText("thread {}", thread);
  if (then < blockTime) {
    auto next = std::ranges::upper_bound(blocks, std::pair(then, ~uint32_t{0}));
    text += formatText(" of block {}", std::prev(next)->second);
  }
  return text + formatText(" at line {}", line);
}

void Races::checkAddition(const Warp &warp, const Step &step, Lanes lanes,
                          Cell &cell) const {
  if (!step.atomic ||
      (cell.readTime >= barrierTime && cell.addTime < barrierTime))
    warp.fail(step, lanes,
              "race in shared memory: no block barrier orders a read and an "
              "atomic addition");
  cell.addTime = time;
}

void Races::checkEarlierWrite(const Warp &warp, const Step &step, Lanes lanes,
                              const Cell &cell, Space space,
                              const char *access) const {
  auto writer = [&] {
    return describe(cell.writeThread, cell.writeTime, cell.writeLine);
  };
  if (space == Space::Shared && cell.writeTime < blockTime)
    warp.fail(step, lanes, "read of shared memory that was never written");
  if (cell.writeTime == kInFlight)
    warp.fail(step, lanes,
              formatText("{} of shared memory before the wait for the "
                         "cp.async by {}",
                         access, writer()));
  if (step.nonCoherent)
    warp.fail(step, lanes, "ld.global.nc of memory written by " + writer());
  forEachLane(lanes, [&](unsigned lane) {
    if (!isOrdered(cell.writeThread, cell.writeTime, warp, lane))
      warp.fail(step, getBit(lane),
                formatText("race in {} memory: no barrier orders this {} and "
                           "the write by {}",
                           getName(space), access, writer()));
  });
}

void Races::checkEarlierReads(const Warp &warp, const Step &step, unsigned lane,
                              const Cell &cell, Space space) const {
  auto failAgainst = [&](const std::string &reader) {
    warp.fail(step, getBit(lane),
              cell.nonCoherent
                  ? "write to memory read with ld.global.nc by " + reader
                  : formatText("race in {} memory: no barrier orders this "
                               "write and the read by {}",
                               getName(space), reader));
  };
  forEachLane(cell.readLanes, [&](unsigned reader) {
    unsigned thread = cell.readWarp * kWarpSize + reader;
    if (cell.nonCoherent || !isOrdered(thread, cell.readTime, warp, lane))
      failAgainst(describe(thread, cell.readTime, cell.readLine));
  });
  if (cell.readTime >= barrierTime && cell.otherReadWarp != warp.index)
    failAgainst(formatText("warp {}", cell.otherReadWarp));
}

} // namespace cogway::emulator
