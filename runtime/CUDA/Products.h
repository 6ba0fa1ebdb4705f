// Matrix products, on cuBLASLt.

#ifndef COGWAY_RUNTIME_CUDA_PRODUCTS_H
#define COGWAY_RUNTIME_CUDA_PRODUCTS_H

#include "runtime/CUDA/Blas.h"
#include "runtime/CUDA/Gpu.h"
#include "runtime/Program/ProductShape.h"

#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>

namespace cogway::runtime::cuda {

/// The algorithm depends only on the kernel, the shape and the buffers'
/// alignment, so a product gives the same bits every time.
class Products {
public:
  /// `workspace` has room for any kernel's scratch.
  Products(const Gpu &gpu, Stream *stream, DevicePointer workspace);

  /// Puts the product of `kernel` on the stream. `buffers` are its bindings.
  void run(const schema::Kernel &kernel, const ProductShape &shape,
           std::span<void *const> buffers);
  /// Whether that would touch the workspace.
  bool usesWorkspace(const schema::Kernel &kernel, const ProductShape &shape,
                     std::span<void *const> buffers);

private:
  /// cuBLASLt computes `d = a * b + beta * d + bias` in column-major order.
  /// There a row-major matrix is its transpose, so `a` is `rhs` and `b` is
  /// `lhs`.
  template <typename T>
  struct Operands {
    T a, b, d, bias;
    auto operator<=>(const Operands &) const = default;
  };

  struct Problem {
    const schema::Kernel *kernel;
    ProductShape shape;
    Operands<uint32_t> alignments;
    auto operator<=>(const Problem &) const = default;
  };

  struct Plan {
    Owned<Matmul> matmul;
    Owned<Layout> a, b, result;
    Algorithm algorithm{};
    bool usesWorkspace = false;
  };

  /// Calls `visit` for each of the library's calls that make up a product.
  void forEachCall(
      const schema::Kernel &kernel, const ProductShape &shape,
      std::span<void *const> buffers,
      const std::function<void(const Plan &, const Operands<void *> &)> &visit);
  void multiply(const schema::Kernel &kernel, const Plan &plan,
                const Operands<void *> &at);
  const Plan &getPlan(const Problem &problem, const void *bias);
  Plan makePlan(const Problem &problem, const void *bias) const;
  std::optional<HeuristicResult> findAlgorithm(const Plan &plan, int64_t depth,
                                               Preference *preference) const;
  bool isFaulty(const Algorithm &algorithm, int64_t depth) const;

  const Gpu &gpu;
  Stream *stream;
  DevicePointer workspace;
  const Blas blas;
  Owned<BlasHandle> handle;
  std::map<Problem, Plan> plans;
};

} // namespace cogway::runtime::cuda

#endif // COGWAY_RUNTIME_CUDA_PRODUCTS_H
