#include "test/cuda/StandIns/Gemm.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>
#include <vector>

namespace cogway::standin {
namespace {

float widen(Element element, uint16_t bits) {
  return element == Element::F16
             ? static_cast<float>(std::bit_cast<_Float16>(bits))
             : std::bit_cast<float>(uint32_t{bits} << 16);
}

/// To the nearest, and ties to even.
uint16_t narrow(Element element, float value) {
  if (element == Element::F16)
    return std::bit_cast<uint16_t>(static_cast<_Float16>(value));
  if (std::isnan(value))
    return 0x7fff;
  auto bits = std::bit_cast<uint32_t>(value);
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

/// One of a batch.
struct Matrix {
  const Matrices &all;
  int64_t item;

  int64_t getIndex(int64_t row, int64_t column) const {
    return item * all.batchStep + row * all.rowStep + column * all.columnStep;
  }

  float get(int64_t row, int64_t column) const {
    int64_t index = getIndex(row, column);
    return all.element != Element::F32
               ? widen(all.element, static_cast<uint16_t *>(all.data)[index])
               : static_cast<float *>(all.data)[index];
  }

  void set(int64_t row, int64_t column, float value) const {
    int64_t index = getIndex(row, column);
    if (all.element != Element::F32)
      static_cast<uint16_t *>(all.data)[index] = narrow(all.element, value);
    else
      static_cast<float *>(all.data)[index] = value;
  }
};

void addScaled(std::span<float> sums, const float *values, float factor) {
  for (size_t index = 0; index < sums.size(); ++index)
    sums[index] += values[index] * factor;
}

} // namespace

void Gemm::run() const {
  // With `a` dense and widened, the inner loop vectorises.
  std::vector<float> packed(m * k);
  std::vector<float> sums(m);
  for (int64_t item = 0; item < batch; ++item) {
    for (int64_t inner = 0; inner < k; ++inner)
      for (int64_t row = 0; row < m; ++row)
        packed[inner * m + row] = Matrix{a, item}.get(row, inner);

    for (int64_t column = 0; column < n; ++column) {
      std::ranges::fill(sums, 0.0F);
      for (int64_t inner = 0; inner < k; ++inner) {
        if (roundsPartialSum && d.element != Element::F32 && inner == k / 2)
          for (float &sum : sums)
            sum = widen(d.element, narrow(d.element, sum));
        addScaled(sums, &packed[inner * m], Matrix{b, item}.get(inner, column));
      }
      for (int64_t row = 0; row < m; ++row) {
        float value = alpha * sums[row];
        if (beta != 0)
          value += beta * Matrix{c, item}.get(row, column);
        if (bias.data)
          value += Matrix{bias, item}.get(row, column);
        Matrix{d, item}.set(row, column, value);
      }
    }
  }
}

} // namespace cogway::standin
