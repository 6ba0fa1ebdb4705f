// The statistics of dropout masks. The cases show that kernels draw the same
// masks as the interpreter.

#include "test/ops/Support.h"

#include "llvm/Support/FormatVariadic.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

namespace cogway::test {
namespace {

constexpr int64_t kSide = 256;
constexpr double kCount = kSide * kSide;
/// In standard deviations.
constexpr double kLimit = 4.5;

/// Consecutive keys are the hardest for a hash.
Array makeKeys() {
  Array keys{{kSide}, std::vector<double>(kSide)};
  std::iota(keys.elements.begin(), keys.elements.end(), 0);
  return keys;
}

Array dropOnes(double rate, int stream) {
  Module module = parse(llvm::formatv(R"(
      func.func @f(%keys: !train.tensor<i32[T]>) -> !train.tensor<f32[T, T]> {{
        %x = train.constant {{value = 1.0} : f32[T, T]
        %y = train.dropout %x, %keys {{rate = {0}, stream = {1}}
            : (f32[T, T], i32[T]) -> f32[T, T]
        return %y : !train.tensor<f32[T, T]>
      })",
                                      rate, stream)
                            .str());
  return interpret(module, makeKeys(), {{"T", kSide}}).front();
}

/// Equal scores and a value of `kSide` times the identity make the output of a
/// head its mask. Gives two heads.
std::array<Array, 2> dropAttention(double rate) {
  Module module = parse(llvm::formatv(R"(
      !v = !train.tensor<f32[{1}, {1}]>
      !s = !train.segments<1, {1}, {1}>
      func.func @f(%v: !v, %s: !s, %keys: !train.tensor<i32[{1}]>) -> (!v, !v) {{
        %q = train.constant {{value = 0.0} : f32[{1}, 2*{1}]
        %y:2 = train.attention %q, %v, %v, %s, %s, %keys
            {{heads = 2, rate = {0}, stream = 0}
            : (f32[{1}, 2*{1}], !v, !v, !s, !s, i32[{1}])
            -> (f32[{1}, 2*{1}], f32[2, {1}])
        %a, %b = train.split %y#0 {{dim = 1} : (f32[{1}, 2*{1}]) -> (!v, !v)
        return %a, %b : !v, !v
      })",
                                      rate, kSide)
                            .str());
  Array value{{kSide, kSide}, std::vector<double>(kSide * kSide)};
  for (int64_t row = 0; row < kSide; ++row)
    value.elements[row * kSide + row] = kSide;
  Arrays heads = interpret(module, {value, {{2}, {0, kSide}}, makeKeys()});
  return {heads[0], heads[1]};
}

/// Of each element of `lhs` with the one `lag` places later in `rhs`, in
/// standard deviations of the correlation of independent masks.
double correlate(const Array &lhs, const Array &rhs, size_t lag, double rate) {
  double total = 0;
  for (auto [place, value] : llvm::enumerate(lhs.elements))
    total +=
        (value - 1) * (rhs.elements[(place + lag) % rhs.elements.size()] - 1);
  return total / (rate / (1 - rate)) / std::sqrt(kCount);
}

/// `mask` and `other` should be independent.
void expectRandom(const Array &mask, const Array &other, double rate) {
  double kept = 0;
  for (double value : mask.elements) {
    ASSERT_NEAR(value, value == 0 ? 0 : 1 / (1 - rate), 1e-9);
    kept += value != 0;
  }
  EXPECT_NEAR(kept, kCount * (1 - rate),
              kLimit * std::sqrt(kCount * rate * (1 - rate)));
  for (size_t lag :
       std::array<size_t, 7>{1, 2, 16, kSide - 1, kSide, kSide + 1, 2 * kSide})
    EXPECT_NEAR(correlate(mask, mask, lag, rate), 0, kLimit) << "lag " << lag;
  for (size_t lag : std::array<size_t, 3>{0, 1, kSide})
    EXPECT_NEAR(correlate(mask, other, lag, rate), 0, kLimit) << "lag " << lag;
}

TEST(Dropout, KeepsElementsIndependently) {
  for (double rate : {0.1, 0.5, 0.9}) {
    SCOPED_TRACE(rate);
    expectRandom(dropOnes(rate, 0), dropOnes(rate, 1), rate);
  }
}

TEST(Dropout, KeepsAttentionWeightsIndependently) {
  for (double rate : {0.1, 0.5}) {
    SCOPED_TRACE(rate);
    auto [first, second] = dropAttention(rate);
    expectRandom(first, second, rate);
  }
}

} // namespace
} // namespace cogway::test
