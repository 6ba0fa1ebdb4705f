// The stand-in for cuBLASLt. Its heuristic takes every liberty that it is
// given: all of the workspace, all of the alignment, the least exact reduction,
// and first of all an algorithm with a known fault.

#include "test/cuda/StandIns/Gemm.h"
#include "test/cuda/StandIns/Machine.h"

#include <cublasLt.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace cogway::standin {
namespace {

constexpr int kInvalid = CUBLAS_STATUS_INVALID_VALUE;
constexpr int kUnsupported = CUBLAS_STATUS_NOT_SUPPORTED;

struct Handle : Object {};

struct Layout : Object {
  cudaDataType type = CUDA_R_32F;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t ld = 0;
  int32_t batch = 1;
  int64_t batchStride = 0;

  int64_t getElementBytes() const { return type == CUDA_R_32F ? 4 : 2; }
  Element getElement() const {
    return type == CUDA_R_32F   ? Element::F32
           : type == CUDA_R_16F ? Element::F16
                                : Element::BF16;
  }
  int64_t getBytes() const {
    return ((batch - 1) * batchStride + (columns - 1) * ld + rows) *
           getElementBytes();
  }
  Matrices view(const void *data, bool isTransposed = false) const {
    return {const_cast<void *>(data), getElement(), isTransposed ? ld : 1,
            isTransposed ? 1 : ld, batchStride};
  }
};

struct Matmul : Object {
  int32_t transposeA = CUBLAS_OP_N;
  int32_t transposeB = CUBLAS_OP_N;
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void *bias = nullptr;
};

/// What the heuristic was promised, with the library's defaults.
struct Promises {
  uint64_t workspaceBytes = 0;
  uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_MASK;
  /// Those of A, B, C, D and the bias.
  std::array<uint32_t, 5> alignments{256, 256, 256, 256, 256};
  /// A hash of the problem that they were for.
  uint64_t problem = 0;
  /// Above 1, this is the faulty algorithm, which forgets what the splits leave
  /// over.
  int32_t splits = 1;
};
static_assert(sizeof(Promises) <= sizeof(cublasLtMatmulAlgo_t));

struct Preference : Object {
  Promises promises;
};

cublasStatus_t guardBlas(const std::function<void()> &body) {
  return static_cast<cublasStatus_t>(guard(body));
}

void requireHandle(cublasLtHandle_t handle) {
  get<Handle>(handle, CUBLAS_STATUS_NOT_INITIALIZED);
  require(hasCurrentContext(), CUBLAS_STATUS_NOT_INITIALIZED,
          "this thread has no current context");
}

/// The value of an attribute.
struct Value {
  const void *data;
  size_t bytes;

  template <typename T>
  void copyTo(T &field) const {
    require(data && bytes == sizeof(T), kInvalid,
            "the attribute has {} bytes, not {}", sizeof(T), bytes);
    std::memcpy(static_cast<void *>(&field), data, bytes);
  }
};

[[noreturn]] void rejectAttribute(int attribute) {
  throw Violation(kUnsupported,
                  fmt::format("attribute {} is not emulated", attribute));
}

/// The descriptors of a product, which agree.
struct Problem {
  Problem(cublasLtMatmulDesc_t operation,
          const std::array<cublasLtMatrixLayout_t, 4> &handles)
      : matmul(*get<Matmul>(operation, kInvalid)) {
    for (size_t index = 0; index < layouts.size(); ++index)
      layouts[index] = *get<Layout>(handles[index], kInvalid);
    const auto &[a, b, c, d] = layouts;
    m = d.rows;
    n = d.columns;
    k = matmul.transposeA ? a.rows : a.columns;
    require((matmul.transposeA ? a.columns : a.rows) == m &&
                (matmul.transposeB ? b.columns : b.rows) == k &&
                (matmul.transposeB ? b.rows : b.columns) == n && c.rows == m &&
                c.columns == n,
            kInvalid, "the matrices' shapes disagree");
    require(a.batch == d.batch && b.batch == d.batch && c.batch == d.batch &&
                d.batch > 0,
            kInvalid, "the batch counts disagree");
    require(d.batch <= 65535, kUnsupported, "the batch is too large");
    require(d.batch == 1 || d.batchStride >= d.ld * n, kInvalid,
            "the matrices of D overlap");
    require(a.type == b.type && c.type == d.type &&
                (d.type == CUDA_R_32F || d.type == a.type),
            kUnsupported, "there is no product of these types");
    require(hasBias() || matmul.epilogue == CUBLASLT_EPILOGUE_DEFAULT,
            kUnsupported, "epilogue {} is not emulated", matmul.epilogue);
  }

  bool hasBias() const { return matmul.epilogue == CUBLASLT_EPILOGUE_BIAS; }

  uint64_t getHash() const {
    std::string text = fmt::format("{} {} {}", matmul.transposeA,
                                   matmul.transposeB, matmul.epilogue);
    for (const Layout &layout : layouts)
      text += fmt::format(" {} {} {} {} {} {}", static_cast<int>(layout.type),
                          layout.rows, layout.columns, layout.ld, layout.batch,
                          layout.batchStride);
    return std::hash<std::string>()(text);
  }

  Matmul matmul;
  /// A, B, C and D.
  std::array<Layout, 4> layouts;
  int64_t m, n, k;
};

struct Buffer {
  const char *name;
  const void *data;
  int64_t bytes;

  void check(uint32_t alignment) const {
    require(isDeviceMemory(data, bytes), kInvalid,
            "the {} bytes of {} are not in one allocation", bytes, name);
    require(reinterpret_cast<uintptr_t>(data) % alignment == 0, kUnsupported,
            "{} lacks its promised alignment of {}", name, alignment);
  }

  void checkApartFrom(const Buffer &other) const {
    auto first = reinterpret_cast<intptr_t>(data);
    auto second = reinterpret_cast<intptr_t>(other.data);
    require(first + bytes <= second || second + other.bytes <= first, kInvalid,
            "{} overlaps {}", name, other.name);
  }
};

void checkBuffers(const Problem &problem, const Promises &promises,
                  const std::array<const void *, 4> &pointers) {
  const Layout &result = problem.layouts[3];
  std::vector<Buffer> buffers;
  for (const char *name : {"A", "B", "C", "D"})
    buffers.push_back({name, pointers[buffers.size()],
                       problem.layouts[buffers.size()].getBytes()});
  // It has the type of D.
  if (problem.hasBias())
    buffers.push_back({"the bias", problem.matmul.bias,
                       problem.m * result.getElementBytes()});
  for (size_t index = 0; index < buffers.size(); ++index) {
    buffers[index].check(promises.alignments[index]);
    bool isResult = index == 3 || (index == 2 && pointers[2] == pointers[3]);
    if (!isResult)
      buffers[index].checkApartFrom(buffers[3]);
  }
}

} // namespace
} // namespace cogway::standin

using namespace cogway::standin;

const char *cublasLtGetStatusName(cublasStatus_t status) {
  switch (status) {
  case CUBLAS_STATUS_NOT_INITIALIZED:
    return "CUBLAS_STATUS_NOT_INITIALIZED";
  case CUBLAS_STATUS_INVALID_VALUE:
    return "CUBLAS_STATUS_INVALID_VALUE";
  case CUBLAS_STATUS_NOT_SUPPORTED:
    return "CUBLAS_STATUS_NOT_SUPPORTED";
  default:
    return "an error of the driver";
  }
}

const char *cublasLtGetStatusString(cublasStatus_t status) {
  return getLastCause();
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t *lightHandle) {
  return guardBlas([&] {
    *lightHandle = reinterpret_cast<cublasLtHandle_t>(add(Handle{}));
    requireHandle(*lightHandle);
  });
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t lightHandle) {
  return guardBlas([&] {
    requireHandle(lightHandle);
    destroy<Handle>(lightHandle);
  });
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *matmulDesc,
                                        cublasComputeType_t computeType,
                                        cudaDataType_t scaleType) {
  return guardBlas([&] {
    require(computeType == CUBLAS_COMPUTE_32F && scaleType == CUDA_R_32F,
            kUnsupported, "only f32 arithmetic is emulated");
    *matmulDesc = reinterpret_cast<cublasLtMatmulDesc_t>(add(Matmul{}));
  });
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t matmulDesc) {
  return guardBlas([&] { destroy<Matmul>(matmulDesc, kInvalid); });
}

cublasStatus_t
cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t matmulDesc,
                               cublasLtMatmulDescAttributes_t attr,
                               const void *buf, size_t sizeInBytes) {
  return guardBlas([&] {
    Matmul &matmul = *get<Matmul>(matmulDesc, kInvalid);
    Value value{buf, sizeInBytes};
    switch (attr) {
    case CUBLASLT_MATMUL_DESC_TRANSA:
      return value.copyTo(matmul.transposeA);
    case CUBLASLT_MATMUL_DESC_TRANSB:
      return value.copyTo(matmul.transposeB);
    case CUBLASLT_MATMUL_DESC_EPILOGUE:
      return value.copyTo(matmul.epilogue);
    case CUBLASLT_MATMUL_DESC_BIAS_POINTER:
      return value.copyTo(matmul.bias);
    default:
      rejectAttribute(attr);
    }
  });
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *matLayout,
                                          cudaDataType type, uint64_t rows,
                                          uint64_t cols, int64_t ld) {
  return guardBlas([&] {
    require(type == CUDA_R_32F || type == CUDA_R_16BF || type == CUDA_R_16F,
            kUnsupported, "only f32, bf16 and f16 are emulated");
    Layout layout;
    layout.type = type;
    layout.rows = static_cast<int64_t>(rows);
    layout.columns = static_cast<int64_t>(cols);
    layout.ld = ld;
    require(layout.rows > 0 && layout.columns > 0 && ld >= layout.rows,
            kInvalid,
            "a matrix cannot be {} by {} with a leading dimension of {}", rows,
            cols, ld);
    *matLayout = reinterpret_cast<cublasLtMatrixLayout_t>(add(layout));
  });
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t matLayout) {
  return guardBlas([&] { destroy<Layout>(matLayout, kInvalid); });
}

/// The order is not among them: row-major matrices lose the epilogues.
cublasStatus_t
cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t matLayout,
                                 cublasLtMatrixLayoutAttribute_t attr,
                                 const void *buf, size_t sizeInBytes) {
  return guardBlas([&] {
    Layout &layout = *get<Layout>(matLayout, kInvalid);
    Value value{buf, sizeInBytes};
    switch (attr) {
    case CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT:
      return value.copyTo(layout.batch);
    case CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET:
      return value.copyTo(layout.batchStride);
    default:
      rejectAttribute(attr);
    }
  });
}

cublasStatus_t
cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *pref) {
  return guardBlas([&] {
    *pref = reinterpret_cast<cublasLtMatmulPreference_t>(add(Preference{}));
  });
}

cublasStatus_t
cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t pref) {
  return guardBlas([&] { destroy<Preference>(pref, kInvalid); });
}

cublasStatus_t
cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t pref,
                                     cublasLtMatmulPreferenceAttributes_t attr,
                                     const void *buf, size_t sizeInBytes) {
  return guardBlas([&] {
    Promises &promises = get<Preference>(pref, kInvalid)->promises;
    Value value{buf, sizeInBytes};
    switch (attr) {
    case CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES:
      return value.copyTo(promises.workspaceBytes);
    case CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK:
      return value.copyTo(promises.reductions);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES:
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES:
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES:
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES:
      return value.copyTo(
          promises
              .alignments[attr - CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES]);
    default:
      rejectAttribute(attr);
    }
  });
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t operationDesc,
    cublasLtMatrixLayout_t aDesc, cublasLtMatrixLayout_t bDesc,
    cublasLtMatrixLayout_t cDesc, cublasLtMatrixLayout_t dDesc,
    cublasLtMatmulPreference_t preference, int requestedAlgoCount,
    cublasLtMatmulHeuristicResult_t heuristicResultsArray[],
    int *returnAlgoCount) {
  return guardBlas([&] {
    requireHandle(lightHandle);
    require(requestedAlgoCount > 0, kInvalid, "no algorithm is asked for");
    Problem problem(operationDesc, {aDesc, bDesc, cDesc, dDesc});
    Promises promises = get<Preference>(preference, kInvalid)->promises;
    for (size_t index = 0; index < problem.layouts.size(); ++index) {
      uint32_t alignment = promises.alignments[index];
      require(std::has_single_bit(alignment) &&
                  alignment >= problem.layouts[index].getElementBytes(),
              kUnsupported, "no algorithm takes an alignment of {}", alignment);
    }
    promises.alignments[4] =
        1U << std::countr_zero(
            reinterpret_cast<uintptr_t>(problem.matmul.bias) | 256);
    promises.problem = problem.getHash();

    ++getMachine().counters.heuristics;
    *returnAlgoCount = 0;
    if (promises.workspaceBytes > 0 && std::min(problem.m, problem.n) == 1)
      return;
    // Those that need none may run beside one another.
    if (problem.m % 3 == 0 && problem.m > 16)
      promises.workspaceBytes = 0;
    int64_t most =
        std::min<int64_t>(requestedAlgoCount, getSetting("ALGORITHMS", 8));
    auto offer = [&](int32_t splits) {
      if (*returnAlgoCount >= most)
        return;
      promises.splits = splits;
      auto &result = heuristicResultsArray[(*returnAlgoCount)++] = {};
      std::memcpy(&result.algo, &promises, sizeof promises);
      result.workspaceSize = promises.workspaceBytes;
    };
    for (int32_t splits = 2; splits <= 16 && promises.reductions; ++splits)
      if (problem.k % splits != 0 && problem.k > splits &&
          problem.k / splits % 8 == 0)
        offer(splits);
    offer(1);
  });
}

cublasStatus_t cublasLtMatmulAlgoConfigGetAttribute(
    const cublasLtMatmulAlgo_t *algo, cublasLtMatmulAlgoConfigAttributes_t attr,
    void *buf, size_t sizeInBytes, size_t *sizeWritten) {
  return guardBlas([&] {
    if (attr != CUBLASLT_ALGO_CONFIG_ID &&
        attr != CUBLASLT_ALGO_CONFIG_SPLITK_NUM)
      rejectAttribute(attr);
    require(buf && sizeInBytes == sizeof(int32_t), kInvalid,
            "the attribute has 4 bytes");
    Promises promises;
    std::memcpy(static_cast<void *>(&promises), algo, sizeof promises);
    *static_cast<int32_t *>(buf) =
        attr == CUBLASLT_ALGO_CONFIG_ID ? 66 : promises.splits;
    *sizeWritten = sizeInBytes;
  });
}

cublasStatus_t
cublasLtMatmul(cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t computeDesc,
               const void *alpha, const void *a, cublasLtMatrixLayout_t aDesc,
               const void *b, cublasLtMatrixLayout_t bDesc, const void *beta,
               const void *c, cublasLtMatrixLayout_t cDesc, void *d,
               cublasLtMatrixLayout_t dDesc, const cublasLtMatmulAlgo_t *algo,
               void *workspace, size_t workspaceSizeInBytes,
               cudaStream_t stream) {
  return guardBlas([&] {
    requireHandle(lightHandle);
    require(algo != nullptr, kUnsupported, "a null algorithm is not emulated");
    Problem problem(computeDesc, {aDesc, bDesc, cDesc, dDesc});
    Promises promises;
    std::memcpy(static_cast<void *>(&promises), algo, sizeof promises);
    require(promises.problem == problem.getHash(), kUnsupported,
            "the algorithm was chosen for another problem");
    checkBuffers(problem, promises, {a, b, c, d});
    require(c == d && cDesc == dDesc, kUnsupported,
            "this algorithm works only in place");
    require(workspaceSizeInBytes >= promises.workspaceBytes, kInvalid,
            "the workspace is smaller than promised");
    auto workspaceBytes = static_cast<int64_t>(workspaceSizeInBytes);
    if (workspaceBytes > 0)
      Buffer{"the workspace", workspace, workspaceBytes}.check(256);

    const auto &[aLayout, bLayout, cLayout, dLayout] = problem.layouts;
    Gemm gemm{
        .batch = dLayout.batch,
        .m = problem.m,
        .n = problem.n,
        .k = problem.k / promises.splits * promises.splits,
        .alpha = *static_cast<const float *>(alpha),
        .beta = *static_cast<const float *>(beta),
        .a = aLayout.view(a, problem.matmul.transposeA != CUBLAS_OP_N),
        .b = bLayout.view(b, problem.matmul.transposeB != CUBLAS_OP_N),
        .c = cLayout.view(c),
        .d = dLayout.view(d),
        .bias = {problem.hasBias() ? const_cast<void *>(problem.matmul.bias)
                                   : nullptr,
                 dLayout.getElement(), 1, 0, 0},
        .roundsPartialSum = (promises.reductions &
                             ~CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE) != 0};
    enqueue(stream, [=] {
      // Enough of it to show a kernel that expects its scratch to last.
      std::memset(workspace, 0xff, std::min<int64_t>(workspaceBytes, 4096));
      gemm.run();
      Counters &counters = getMachine().counters;
      ++counters.products;
      counters.multiplyAdds += gemm.batch * gemm.m * gemm.n * gemm.k;
    });
  });
}
