#include "runtime/Weights/Blocks.h"

#include "runtime/Weights/States.h"

#include <algorithm>
#include <cstring>

namespace cogway::runtime {

BlockRows BlockRows::of(std::span<const int64_t> shape, int64_t bytes,
                        int64_t first, int64_t step) {
  int64_t count = shape.empty() ? 1 : shape.front();
  return {first, step, count,
          std::max<int64_t>(bytes / std::max<int64_t>(count, 1), 1)};
}

BlockRows BlockRows::of(const schema::State &state) {
  const schema::Block *block = state.block();
  return of(getShape(state), state.bytes(), block ? block->first() : 0,
            block ? block->step() : 1);
}

/// The block's bytes that come before byte `offset` of the whole.
static int64_t countBefore(const BlockRows &block, int64_t offset) {
  int64_t row = offset / block.rowBytes - block.first;
  if (row < 0)
    return 0;
  int64_t within =
      row % block.step == 0 ? offset % block.rowBytes : block.rowBytes;
  return std::min(row / block.step * block.rowBytes + within,
                  block.count * block.rowBytes);
}

BlockRows::Range BlockRows::findPart(int64_t start, int64_t bytes) const {
  int64_t before = countBefore(*this, start);
  return {before, countBefore(*this, start + bytes) - before};
}

/// Calls `visit(inWhole, inPart, bytes)` on each run of consecutive bytes.
template <typename Visitor>
static void forEachRun(const BlockRows &block, int64_t start, int64_t bytes,
                       const Visitor &visit) {
  BlockRows::Range part = block.findPart(start, bytes);
  for (int64_t done = 0; done < part.bytes;) {
    auto [row, within] = std::div(part.start + done, block.rowBytes);
    int64_t run = part.bytes - done;
    if (block.step > 1)
      run = std::min(run, block.rowBytes - within);
    visit((block.first + row * block.step) * block.rowBytes + within - start,
          done, run);
    done += run;
  }
}

void BlockRows::extract(std::span<const std::byte> whole, int64_t start,
                        std::byte *part) const {
  forEachRun(*this, start, std::ssize(whole),
             [&](int64_t inWhole, int64_t inPart, int64_t bytes) {
               std::memcpy(part + inPart, &whole[inWhole], bytes);
             });
}

void BlockRows::insert(std::span<std::byte> whole, int64_t start,
                       const std::byte *part) const {
  forEachRun(*this, start, std::ssize(whole),
             [&](int64_t inWhole, int64_t inPart, int64_t bytes) {
               std::memcpy(&whole[inWhole], part + inPart, bytes);
             });
}

bool tileExactly(std::vector<BlockRows> blocks, int64_t rows) {
  std::ranges::sort(blocks, {}, &BlockRows::first);
  int64_t covered = 0, turn = 0;
  for (const BlockRows &block : blocks) {
    bool fits =
        block.step == 1
            ? block.first == covered
            : block.step > 1 && block.first == turn++ &&
                  block.first < std::min(block.step, rows) &&
                  block.count == (rows - block.first - 1) / block.step + 1;
    if (!fits || block.step != blocks.front().step)
      return false;
    covered += block.count;
  }
  return covered == rows;
}

std::string_view getWholeName(const schema::State &state) {
  return (state.block() ? state.block()->of() : state.name())->string_view();
}

TensorInfo describeWhole(const schema::State &state) {
  TensorInfo tensor = describeState(state);
  tensor.name = getWholeName(state);
  if (state.block() && !tensor.shape.empty()) {
    tensor.shape.front() = state.block()->rows();
    tensor.bytes = tensor.shape.front() * BlockRows::of(state).rowBytes;
  }
  return tensor;
}

} // namespace cogway::runtime
