#include "runtime/CUDA/Products.h"

#include "runtime/Program/Program.h"
#include "runtime/Support/Error.h"

#include <algorithm>
#include <bit>

namespace cogway::runtime::cuda {
namespace {

/// Only a model with padded batches, whose shapes are exact, comes near this.
constexpr size_t kMostPlans = 16384;
/// Kernels put the batch in a dimension of their grid that ends at 65,535. This
/// is the last count below it that keeps every alignment.
constexpr int64_t kMostBatch = 65280;

/// The greatest power of two that divides `value`, up to the 256 that is as
/// much as cuBLASLt can use.
uint32_t getAlignment(uint64_t value) {
  return uint32_t{1} << std::countr_zero(value | 256);
}

uint32_t getAlignment(const void *pointer) {
  return getAlignment(reinterpret_cast<uintptr_t>(pointer));
}

/// A batch of dense column-major matrices, as they are stored.
struct Matrices {
  schema::Element element;
  int64_t batch;
  int64_t rows;
  int64_t columns;

  Matrices transposeIf(bool condition) const {
    return condition ? Matrices{element, batch, columns, rows} : *this;
  }

  /// That of every column, given that of the first.
  uint32_t getColumnAlignment(uint32_t first) const {
    return getAlignment(first | rows * getElementBytes(element));
  }
};

/// The size of `T` must be the one that the attribute is documented with.
template <typename Setter, typename Handle, typename Attribute, typename T>
void set(const Setter &setter, const Owned<Handle> &handle, Attribute attribute,
         T value) {
  setter(handle.get(), attribute, static_cast<const void *>(&value), sizeof(T));
}

Owned<Layout> makeLayout(const Blas &blas, const Matrices &matrices) {
  DataType type = matrices.element == schema::Element::BF16  ? DataType::BF16
                  : matrices.element == schema::Element::F16 ? DataType::F16
                                                             : DataType::F32;
  Owned<Layout> layout =
      makeOwned(blas.matrixLayoutCreate, blas.matrixLayoutDestroy, type,
                matrices.rows, matrices.columns, matrices.rows);
  if (matrices.batch > 1) {
    set(blas.matrixLayoutSetAttribute, layout, LayoutAttribute::BatchCount,
        static_cast<int32_t>(matrices.batch));
    set(blas.matrixLayoutSetAttribute, layout, LayoutAttribute::BatchStride,
        int64_t{matrices.rows * matrices.columns});
  }
  return layout;
}

Owned<Matmul> makeMatmul(const Blas &blas, const schema::Product &product,
                         const void *bias) {
  // This compute type does not round f32 operands to TF32.
  Owned<Matmul> matmul =
      makeOwned(blas.matmulDescCreate, blas.matmulDescDestroy, ComputeType::F32,
                DataType::F32);
  set(blas.matmulDescSetAttribute, matmul, MatmulAttribute::TransposeA,
      product.rhs_transposed() ? Transpose::Yes : Transpose::No);
  set(blas.matmulDescSetAttribute, matmul, MatmulAttribute::TransposeB,
      product.lhs_transposed() ? Transpose::Yes : Transpose::No);
  if (bias) {
    set(blas.matmulDescSetAttribute, matmul, MatmulAttribute::Epilogue,
        Epilogue::Bias);
    // The heuristic takes the bias's alignment from its address.
    set(blas.matmulDescSetAttribute, matmul, MatmulAttribute::BiasPointer,
        bias);
  }
  return matmul;
}

} // namespace

Products::Products(const Gpu &gpu, Stream *stream, DevicePointer workspace)
    : gpu(gpu), stream(stream), workspace(workspace),
      handle(makeOwned(blas.create, blas.destroy)) {}

static DevicePointer locate(std::span<void *const> buffers, int32_t binding) {
  return binding >= 0 ? static_cast<DevicePointer>(buffers[binding]) : nullptr;
}

void Products::run(const schema::Kernel &kernel, const ProductShape &shape,
                   std::span<void *const> buffers) {
  const schema::Product &product = *kernel.product();
  int64_t resultBytes = getResultBytes(product, shape);
  if (resultBytes == 0)
    return;
  // Not every algorithm can add from elsewhere.
  DevicePointer result = locate(buffers, product.result());
  DevicePointer addend = locate(buffers, product.addend());
  if (addend && addend != result)
    gpu.driver.memcpyDtoDAsync(result, addend, resultBytes, stream);
  if (shape.depth == 0 && !addend)
    gpu.driver.memsetD8Async(result, 0, resultBytes, stream);
  forEachCall(kernel, shape, buffers,
              [&](const Plan &plan, const Operands<void *> &at) {
                multiply(kernel, plan, at);
              });
}

bool Products::usesWorkspace(const schema::Kernel &kernel,
                             const ProductShape &shape,
                             std::span<void *const> buffers) {
  bool uses = false;
  forEachCall(kernel, shape, buffers,
              [&](const Plan &plan, const Operands<void *> &) {
                uses |= plan.usesWorkspace;
              });
  return uses;
}

void Products::forEachCall(
    const schema::Kernel &kernel, const ProductShape &shape,
    std::span<void *const> buffers,
    const std::function<void(const Plan &, const Operands<void *> &)> &visit) {
  const schema::Product &product = *kernel.product();
  int64_t resultBytes = getResultBytes(product, shape);
  // cuBLASLt rejects empty matrices.
  if (resultBytes == 0 || shape.depth == 0)
    return;
  int64_t depthBytes = shape.depth * getElementBytes(product.operand_element());
  for (int64_t first = 0; first < shape.batch; first += kMostBatch) {
    ProductShape part = shape;
    part.batch = std::min(shape.batch - first, kMostBatch);
    Operands<void *> at{
        .a =
            locate(buffers, product.rhs()) + first * shape.columns * depthBytes,
        .b = locate(buffers, product.lhs()) + first * shape.rows * depthBytes,
        .d = locate(buffers, product.result()) +
             first * (resultBytes / shape.batch),
        .bias = locate(buffers, product.bias())};
    visit(getPlan({&kernel,
                   part,
                   {getAlignment(at.a), getAlignment(at.b), getAlignment(at.d),
                    getAlignment(at.bias)}},
                  at.bias),
          at);
  }
}

void Products::multiply(const schema::Kernel &kernel, const Plan &plan,
                        const Operands<void *> &at) {
  // Layers share a plan, each with its own bias.
  if (at.bias)
    set(blas.matmulDescSetAttribute, plan.matmul, MatmulAttribute::BiasPointer,
        at.bias);
  float alpha = 1;
  float beta = kernel.product()->addend() >= 0 ? 1 : 0;
  blas.matmul(handle.get(), plan.matmul.get(), &alpha, at.a, plan.a.get(), at.b,
              plan.b.get(), &beta, at.d, plan.result.get(), at.d,
              plan.result.get(), &plan.algorithm,
              plan.usesWorkspace ? workspace : nullptr,
              plan.usesWorkspace ? kernel.scratch_bytes() : 0, stream);
}

const Products::Plan &Products::getPlan(const Problem &problem,
                                        const void *bias) {
  if (auto found = plans.find(problem); found != plans.end())
    return found->second;
  // Work on the stream and in graphs does not refer to descriptors.
  if (plans.size() == kMostPlans)
    plans.clear();
  return plans.emplace(problem, makePlan(problem, bias)).first->second;
}

Products::Plan Products::makePlan(const Problem &problem,
                                  const void *bias) const {
  const schema::Product &product = *problem.kernel->product();
  auto [batch, rows, columns, depth] = problem.shape;
  Matrices a =
      Matrices{product.operand_element(), batch, columns, depth}.transposeIf(
          product.rhs_transposed());
  Matrices b =
      Matrices{product.operand_element(), batch, depth, rows}.transposeIf(
          product.lhs_transposed());
  Matrices result{product.result_element(), batch, columns, rows};
  Plan plan{makeMatmul(blas, product, bias), makeLayout(blas, a),
            makeLayout(blas, b), makeLayout(blas, result)};

  Owned<Preference> preference =
      makeOwned(blas.matmulPreferenceCreate, blas.matmulPreferenceDestroy);
  auto prefer = [&](PreferenceAttribute attribute, auto value) {
    set(blas.matmulPreferenceSetAttribute, preference, attribute, value);
  };
  const Operands<uint32_t> &first = problem.alignments;
  prefer(PreferenceAttribute::AlignmentA, a.getColumnAlignment(first.a));
  prefer(PreferenceAttribute::AlignmentB, b.getColumnAlignment(first.b));
  prefer(PreferenceAttribute::AlignmentC, result.getColumnAlignment(first.d));
  prefer(PreferenceAttribute::AlignmentD, result.getColumnAlignment(first.d));

  // The other ways to split the depth round partial sums to the result's type.
  // Some versions refuse thin matrices unless they get no workspace.
  auto scratch = static_cast<uint64_t>(problem.kernel->scratch_bytes());
  for (auto [scheme, bytes] : {std::pair(ReductionScheme::ComputeType, scratch),
                               std::pair(ReductionScheme::None, uint64_t{0})}) {
    prefer(PreferenceAttribute::ReductionSchemeMask, scheme);
    prefer(PreferenceAttribute::MaxWorkspaceBytes, bytes);
    if (auto found = findAlgorithm(plan, depth, preference.get())) {
      plan.algorithm = found->algorithm;
      plan.usesWorkspace = found->workspaceBytes > 0;
      return plan;
    }
  }
  fail("cuBLASLt has no algorithm for [{0}, {1}, {3}] times [{0}, {3}, {2}], "
       "from {4} to {5}",
       batch, rows, columns, depth,
       schema::EnumNameElement(product.operand_element()),
       schema::EnumNameElement(product.result_element()));
}

/// Takes the heuristic's first sound choice: timing several would make the bits
/// depend on the run.
std::optional<HeuristicResult>
Products::findAlgorithm(const Plan &plan, int64_t depth,
                        Preference *preference) const {
  std::array<HeuristicResult, 8> choices{};
  int count = 0;
  Status status = blas.matmulAlgoGetHeuristic.unchecked(
      handle.get(), plan.matmul.get(), plan.a.get(), plan.b.get(),
      plan.result.get(), plan.result.get(), preference, choices.size(),
      choices.data(), &count);
  if (status == kBlasNotSupported)
    return std::nullopt;
  blas.matmulAlgoGetHeuristic.check(status);
  for (const HeuristicResult &choice : std::span(choices).first(count))
    if (choice.state == 0 && !isFaulty(choice.algorithm, depth))
      return choice;
  return std::nullopt;
}

/// From cuBLAS 12.6.3 until CUDA 13.4 Update 1, algorithm 66 gives wrong
/// results if it splits the depth unevenly, into parts of whole stages.
/// NVIDIA's release notes list it as 6580689.
bool Products::isFaulty(const Algorithm &algorithm, int64_t depth) const {
  constexpr int32_t kFaultyId = 66, kShortestStage = 8;
  auto get = [&](AlgorithmAttribute attribute) {
    int32_t value = 0;
    size_t written = 0;
    blas.matmulAlgoConfigGetAttribute(&algorithm, attribute, &value,
                                      sizeof value, &written);
    return value;
  };
  int32_t splits = std::max(get(AlgorithmAttribute::Splits), 1);
  return get(AlgorithmAttribute::Id) == kFaultyId && depth % splits != 0 &&
         depth / splits % kShortestStage == 0;
}

} // namespace cogway::runtime::cuda
