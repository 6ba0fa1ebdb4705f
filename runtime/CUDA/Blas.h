// The part of `cublasLt.h` that the device uses. `test/cuda/Declarations.cpp`
// checks every line against the real header.

#ifndef COGWAY_RUNTIME_CUDA_BLAS_H
#define COGWAY_RUNTIME_CUDA_BLAS_H

#include "runtime/CUDA/Driver.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

namespace cogway::runtime::cuda {

struct BlasHandle;
struct Layout;
struct Matmul;
struct Preference;

inline constexpr Status kBlasNotSupported = 15;

enum class DataType : unsigned { F32 = 0, F16 = 2, BF16 = 14 };
enum class ComputeType : unsigned { F32 = 68 };
enum class Transpose : int32_t { No = 0, Yes = 1 };
enum class Epilogue : uint32_t { Bias = 4 };
enum class ReductionScheme : uint32_t { None = 0, ComputeType = 2 };

enum class MatmulAttribute : unsigned {
  TransposeA = 3,
  TransposeB = 4,
  Epilogue = 7,
  BiasPointer = 8,
};
enum class LayoutAttribute : unsigned { BatchCount = 5, BatchStride = 6 };
enum class PreferenceAttribute : unsigned {
  MaxWorkspaceBytes = 1,
  ReductionSchemeMask = 3,
  AlignmentA = 5,
  AlignmentB = 6,
  AlignmentC = 7,
  AlignmentD = 8,
};

enum class AlgorithmAttribute : unsigned { Id = 0, Splits = 2 };

struct Algorithm {
  std::array<uint64_t, 8> data;
};

struct HeuristicResult {
  Algorithm algorithm;
  size_t workspaceBytes;
  Status state;
  float waves;
  std::array<int, 4> reserved;
};

struct Blas : Library {
  Blas();

  // clang-format off
  Function<"cublasLtGetStatusName", const char *(Status)> getStatusName{this};
  Function<"cublasLtGetStatusString", const char *(Status)>
      getStatusString{this};
  Function<"cublasLtCreate", Status(BlasHandle **)> create{this};
  Function<"cublasLtDestroy", Status(BlasHandle *)> destroy{this};

  Function<"cublasLtMatmulDescCreate", Status(Matmul **, ComputeType, DataType)>
      matmulDescCreate{this};
  Function<"cublasLtMatmulDescDestroy", Status(Matmul *)>
      matmulDescDestroy{this};
  Function<"cublasLtMatmulDescSetAttribute",
           Status(Matmul *, MatmulAttribute, const void *, size_t)>
      matmulDescSetAttribute{this};

  Function<"cublasLtMatrixLayoutCreate",
           Status(Layout **, DataType, uint64_t, uint64_t, int64_t)>
      matrixLayoutCreate{this};
  Function<"cublasLtMatrixLayoutDestroy", Status(Layout *)>
      matrixLayoutDestroy{this};
  Function<"cublasLtMatrixLayoutSetAttribute",
           Status(Layout *, LayoutAttribute, const void *, size_t)>
      matrixLayoutSetAttribute{this};

  Function<"cublasLtMatmulPreferenceCreate", Status(Preference **)>
      matmulPreferenceCreate{this};
  Function<"cublasLtMatmulPreferenceDestroy", Status(Preference *)>
      matmulPreferenceDestroy{this};
  Function<"cublasLtMatmulPreferenceSetAttribute",
           Status(Preference *, PreferenceAttribute, const void *, size_t)>
      matmulPreferenceSetAttribute{this};

  Function<"cublasLtMatmulAlgoGetHeuristic",
           Status(BlasHandle *, Matmul *, Layout *, Layout *, Layout *,
                  Layout *, Preference *, int, HeuristicResult *, int *)>
      matmulAlgoGetHeuristic{this};
  Function<"cublasLtMatmulAlgoConfigGetAttribute",
           Status(const Algorithm *, AlgorithmAttribute, void *, size_t,
                  size_t *)>
      matmulAlgoConfigGetAttribute{this};
  Function<"cublasLtMatmul",
           Status(BlasHandle *, Matmul *, const void *, const void *, Layout *,
                  const void *, Layout *, const void *, const void *, Layout *,
                  void *, Layout *, const Algorithm *, void *, size_t,
                  Stream *)>
      matmul{this};
  // clang-format on

  std::string describe(Status status) const final;
};

} // namespace cogway::runtime::cuda

#endif // COGWAY_RUNTIME_CUDA_BLAS_H
