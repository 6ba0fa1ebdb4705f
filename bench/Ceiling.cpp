// Prints the arithmetic ceiling of this CPU, in FLOP/s for each precision.
//
//   cogway-bench-ceiling THREADS
//
// It runs independent chains of the widest multiply-add, all in registers. The
// bf16 ceiling is that of bf16 dot products or of f32, whichever is higher.
// Matrix units, such as AMX, are not measured.

#include "runtime/Support/Stopwatch.h"

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#ifdef __aarch64__
#include <arm_neon.h>
#define VECTOR_REGISTER "+w"
#else
#include <immintrin.h>
#define VECTOR_REGISTER "+v"
#endif

namespace {

#if defined(__AVX512F__)
constexpr size_t kLanes = 16, kChains = 24;
#elif defined(__AVX__)
constexpr size_t kLanes = 8, kChains = 12;
#elif defined(__aarch64__)
constexpr size_t kLanes = 4, kChains = 24;
#else
constexpr size_t kLanes = 4, kChains = 12;
#endif

using Vector = float __attribute__((vector_size(kLanes * sizeof(float))));

/// Keeps `value` in a register, and hides it from the optimiser.
void hide(Vector &value) { asm volatile("" : VECTOR_REGISTER(value)); }

constexpr int64_t kIterations = 10'000'000;

template <size_t... Chain>
void runChains(auto multiplyAdd, std::index_sequence<Chain...>) {
  Vector a{}, b{}, sums[kChains]{};
  hide(a);
  hide(b);
  for (int64_t i = 0; i < kIterations; ++i) {
    ((sums[Chain] = multiplyAdd(sums[Chain], a, b)), ...);
    (hide(sums[Chain]), ...);
  }
}

/// The best of several runs, since anything else on the machine only slows one.
double measure(int threads, int productsPerLane, auto multiplyAdd) {
  double flops =
      2.0 * productsPerLane * kLanes * kChains * kIterations * threads;
  double best = 0;
  for (int run = 0; run < 20; ++run) {
    cogway::runtime::Stopwatch stopwatch;
    std::vector<std::jthread> workers(threads);
    for (std::jthread &worker : workers)
      worker = std::jthread(
          [=] { runChains(multiplyAdd, std::make_index_sequence<kChains>()); });
    workers.clear();
    best = std::max(best, flops / stopwatch.getSeconds());
  }
  return best;
}

double measureBF16([[maybe_unused]] int threads) {
#if defined(__AVX512BF16__)
  return measure(threads, 2, [](Vector sum, Vector a, Vector b) -> Vector {
    return _mm512_dpbf16_ps(sum, (__m512bh)a, (__m512bh)b);
  });
#elif defined(__ARM_FEATURE_BF16_VECTOR_ARITHMETIC)
  return measure(threads, 4, [](Vector sum, Vector a, Vector b) -> Vector {
    return vbfmmlaq_f32(sum, (bfloat16x8_t)a, (bfloat16x8_t)b);
  });
#else
  return 0;
#endif
}

} // namespace

int main(int argc, char **argv) {
  if (argc != 2) {
    std::fprintf(stderr, "usage: %s THREADS\n", argv[0]);
    return 1;
  }
  int threads = std::stoi(argv[1]);
  double f32 = measure(
      threads, 1, [](Vector sum, Vector a, Vector b) { return a * b + sum; });
  std::printf("{\"f32\": %.0f, \"bf16\": %.0f}\n", f32,
              std::max(f32, measureBF16(threads)));
}
