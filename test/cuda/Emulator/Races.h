// Finds pairs of accesses that no barrier orders, whichever of them ran first.

#ifndef COGWAY_TEST_CUDA_EMULATOR_RACES_H
#define COGWAY_TEST_CUDA_EMULATOR_RACES_H

#include "Warp.h"

namespace cogway::emulator {

/// What is remembered about a few bytes that are always written together. A
/// time of 0 means never.
struct Cell {
  uint32_t writeTime = 0;
  uint32_t readTime = 0;
  /// An atomic addition counts as a read, which races with plain reads too.
  uint32_t addTime = 0;
  uint32_t writeLine = 0;
  uint32_t readLine : 31 = 0;
  /// Whether ld.global.nc has read the cell. If so, the read fields keep that.
  uint32_t nonCoherent : 1 = 0;
  /// The lanes of `readWarp` whose reads a write could still race with.
  Lanes readLanes = 0;
  uint16_t writeThread = 0;
  uint8_t readWarp = 0;
  /// Differs from `readWarp` if several warps read since the last barrier.
  uint8_t otherReadWarp = 0;
};

/// Time advances at every synchronisation and at the start of every block.
class Races {
public:
  /// The write time of a cell that a cp.async has yet to fill.
  static constexpr uint32_t kInFlight = ~uint32_t{0};

  explicit Races(unsigned warps) : seen(warps) {}

  void startBlock(uint32_t block);
  void passBarrier() { barrierTime = ++time; }
  /// Orders the accesses of each active lane and of the lanes that it names.
  void passWarpBarrier(const Warp &warp, const Plane &members, Lanes active);
  uint32_t getTime() const { return time; }

  /// Each of these checks an access and records it. Shared memory is new in
  /// each block, whereas blocks race for global memory.
  [[gnu::always_inline]] void read(const Warp &warp, const Step &step,
                                   Lanes lanes, Cell &cell, Space space) const {
    bool settled = cell.writeTime >= blockTime
                       ? cell.writeTime < barrierTime && !step.nonCoherent
                       : space == Space::Global && cell.writeTime == 0;
    if (!settled)
      checkEarlierWrite(warp, step, lanes, cell, space, "read");

    if (step.atomic || cell.addTime >= barrierTime)
      checkAddition(warp, step, lanes, cell);
    if (cell.nonCoherent)
      return;
    bool byOtherBlock = space == Space::Global && cell.readTime != 0 &&
                        cell.readTime < blockTime;
    if (step.nonCoherent || (cell.readTime < barrierTime && !byOtherBlock)) {
      cell.readTime = time;
      cell.readLine = step.line;
      cell.nonCoherent = step.nonCoherent;
      cell.readLanes = lanes;
      cell.readWarp = cell.otherReadWarp = warp.index;
    } else if (!byOtherBlock) {
      addReaders(warp, step, lanes, cell);
    }
  }

  [[gnu::always_inline]] void write(const Warp &warp, const Step &step,
                                    unsigned lane, Cell &cell,
                                    Space space) const {
    // Nothing from before this time can race with the write.
    auto isSettled = [&](uint32_t then) {
      return space == Space::Shared ? then < barrierTime : then == 0;
    };
    if (!isSettled(cell.writeTime))
      checkEarlierWrite(warp, step, getBit(lane), cell, space, "write");
    if (!isSettled(cell.readTime))
      checkEarlierReads(warp, step, lane, cell, space);
    cell.writeTime = time;
    cell.writeLine = step.line;
    cell.writeThread = warp.getThread(lane);
  }

private:
  /// Whether an access by `thread` at `then` comes before what `lane` does now.
  bool isOrdered(unsigned thread, uint32_t then, const Warp &warp,
                 unsigned lane) const;
  void addReaders(const Warp &warp, const Step &step, Lanes lanes,
                  Cell &cell) const;
  void checkAddition(const Warp &warp, const Step &step, Lanes lanes,
                     Cell &cell) const;
  void checkEarlierWrite(const Warp &warp, const Step &step, Lanes lanes,
                         const Cell &cell, Space space,
                         const char *access) const;
  void checkEarlierReads(const Warp &warp, const Step &step, unsigned lane,
                         const Cell &cell, Space space) const;
  std::string describe(unsigned thread, uint32_t then, uint32_t line) const;

  uint32_t time = 0;
  uint32_t blockTime = 0;
  uint32_t barrierTime = 0;
  /// Each block so far, after the time at which it started.
  std::vector<std::pair<uint32_t, uint32_t>> blocks;
  /// Vector clocks: lane `a` of warp `w` comes after whatever its lane `b` did
  /// before the time `seen[w][a][b]`.
  std::vector<std::array<Plane, kWarpSize>> seen;
};

} // namespace cogway::emulator

#endif // COGWAY_TEST_CUDA_EMULATOR_RACES_H
