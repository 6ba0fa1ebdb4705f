// The reference for cuBLASLt's products.

#ifndef COGWAY_TEST_CUDA_STANDINS_GEMM_H
#define COGWAY_TEST_CUDA_STANDINS_GEMM_H

#include <cstdint>

namespace cogway::standin {

enum class Element : uint8_t { F32, BF16, F16 };

/// A batch of matrices. Steps count elements.
struct Matrices {
  void *data = nullptr;
  Element element = Element::F32;
  int64_t rowStep = 0;
  int64_t columnStep = 0;
  int64_t batchStep = 0;
};

/// `d = alpha * a * b + beta * c + bias`, where `a` is `m` by `k` and `b` is
/// `k` by `n`.
struct Gemm {
  int64_t batch, m, n, k;
  float alpha, beta;
  /// `c` is not read if `beta` is 0, nor `bias` if it is null.
  Matrices a, b, c, d, bias;
  /// Whether the sum over the first half of `k` is rounded to the type of `d`.
  bool roundsPartialSum;

  void run() const;
};

} // namespace cogway::standin

#endif // COGWAY_TEST_CUDA_STANDINS_GEMM_H
