#include "lib/CodeGen/CUDA/TensorCores.h"

using namespace mlir;

namespace cogway::codegen {

using namespace cuda;

TensorCores::TensorCores(const Kernel &kernel, Type element, int64_t width)
    : kernel(kernel), element(element), width(width),
      chunk(kChunkBytes / (train::isHalf(element) ? 2 : 4)),
      lane(getThreadInBlock(kernel.getBuilder()) % kWarpThreads) {}

Lanes TensorCores::getRow(int64_t index) const {
  return lane / kThreadsPerRow + 8 * index;
}

Lanes TensorCores::getFirstColumn() const { return lane % kThreadsPerRow * 2; }

Lanes TensorCores::getColumns(int64_t count) const {
  Lanes numbers = kernel.laneNumbers(count / kThreadsPerRow);
  return numbers / 2 * 8 + numbers % 2 + getFirstColumn();
}

LanesList TensorCores::loadStrip(const Operand &operand, int64_t strip,
                                 int64_t column) const {
  if (!operand.words.empty())
    return operand.words[column / (2 * chunk) * operand.strips + strip];
  Memory row = operand.start + (lane % 16 * getPitch() + lane / 16 * chunk);
  return loadMatrices(row + (strip * kStripRows * getPitch() + column), false);
}

void TensorCores::hold(Operand &operand) const {
  SmallVector<LanesList> words;
  for (int64_t column = 0; column < width; column += 2 * chunk)
    for (int64_t strip = 0; strip < operand.strips; ++strip)
      words.push_back(loadStrip(operand, strip, column));
  operand.words = std::move(words);
}

/// The words of the nearest `tf32` values, and of what they leave over.
static std::pair<LanesList, LanesList> splitDigits(ArrayRef<Lanes> words) {
  Type f32 = words.front().getBuilder().getF32Type();
  LanesList high, low;
  for (Lanes word : words) {
    high.push_back((word + 0x1000) & 0xffffe000U);
    low.push_back((word.bitcast(f32) - high.back().bitcast(f32))
                      .bitcast(word.getElement()));
  }
  return {high, low};
}

/// Adds to the 16 columns from `column` on. `rhs` has two words for each 8.
void TensorCores::multiply(ArrayRef<LanesList> lhs, ArrayRef<Lanes> rhs,
                           int64_t column, Sums &sums) const {
  for (int64_t half : {0, 1}) {
    ArrayRef<Lanes> words = rhs.slice(2 * half, 2);
    int64_t first = column / kThreadsPerRow + 2 * half;
    for (auto [strip, left] : llvm::enumerate(lhs)) {
      Lanes *upper = &sums[2 * strip][first],
            *lower = &sums[2 * strip + 1][first];
      LanesList four{upper[0], upper[1], lower[0], lower[1]};
      if (train::isHalf(element)) {
        four = multiplyMatrices(left, words, four, element);
      } else {
        auto [leftHigh, leftLow] = splitDigits(left);
        auto [rightHigh, rightLow] = splitDigits(words);
        four = multiplyMatrices(leftLow, rightHigh, four, element);
        four = multiplyMatrices(leftHigh, rightLow, four, element);
        four = multiplyMatrices(leftHigh, rightHigh, four, element);
      }
      std::copy_n(four.begin(), 2, upper);
      std::copy_n(four.begin() + 2, 2, lower);
    }
  }
}

LanesList TensorCores::multiplyTransposed(const Operand &lhs, Memory rhs,
                                          int64_t rows) const {
  Sums sums(2 * lhs.strips, LanesList(rows / kThreadsPerRow, kernel.number(0)));
  Memory own =
      rhs + ((lane % 8 + lane / 16 * 8) * getPitch() + lane / 8 % 2 * chunk);
  for (int64_t depth = 0; depth < width; depth += 2 * chunk) {
    SmallVector<LanesList> left;
    for (int64_t strip = 0; strip < lhs.strips; ++strip)
      left.push_back(loadStrip(lhs, strip, depth));
    for (int64_t row = 0; row < rows; row += kUnit)
      multiply(left, loadMatrices(own + (row * getPitch() + depth), false), row,
               sums);
  }
  return llvm::map_to_vector(sums, join);
}

/// The sums of one product are the left operand of the next without leaving
/// their thread. For `tf32` that visits the depth in another order, which
/// `loadColumns` follows.
LanesList TensorCores::takeWeights(ArrayRef<Lanes> weights, int64_t strip,
                                   int64_t column) const {
  Type i32 = kernel.getBuilder().getI32Type();
  int64_t first = column / kThreadsPerRow;
  LanesList words;
  for (int64_t side : {0, 1}) {
    for (Lanes row : weights.slice(2 * strip, 2)) {
      if (train::isHalf(element))
        words.push_back(extract(
            reinterpret(extract(row, first + 2 * side, 2).convert(element),
                        i32),
            0, 1));
      else
        words.push_back(extract(row, first + side, 1).bitcast(i32));
    }
  }
  return words;
}

/// A right operand from 16 columns of a tile, whose rows are the depth.
LanesList TensorCores::loadColumns(Memory corner) const {
  if (train::isHalf(element))
    return loadMatrices(corner + (lane % 16 * getPitch() + lane / 16 * chunk),
                        true);
  Memory own = corner.as(lane.getElement()) +
               (getFirstColumn() * getPitch() + getRow(0));
  LanesList words;
  for (int64_t column : {0, 8})
    for (int64_t row : {0, 1})
      words.push_back((own + (row * getPitch() + column)).load());
  return words;
}

LanesList TensorCores::addWeighted(ArrayRef<Lanes> sums,
                                   ArrayRef<Lanes> weights, Memory rhs) const {
  Sums parts;
  for (Lanes row : sums)
    parts.push_back(
        llvm::map_to_vector(llvm::seq(row.getWidth()),
                            [&](int64_t i) { return extract(row, i, 1); }));
  int64_t rows = weights.front().getWidth() * kThreadsPerRow;
  int64_t columns = sums.front().getWidth() * kThreadsPerRow;
  for (int64_t depth = 0; depth < rows; depth += 2 * chunk) {
    SmallVector<LanesList> left;
    for (int64_t strip = 0; strip < std::ssize(sums) / 2; ++strip)
      left.push_back(takeWeights(weights, strip, depth));
    for (int64_t column = 0; column < columns; column += kUnit)
      multiply(left, loadColumns(rhs + (depth * getPitch() + column)), column,
               parts);
  }
  return llvm::map_to_vector(parts, join);
}

} // namespace cogway::codegen
