// Compiles only if the runtime's own declarations agree with NVIDIA's headers.

#include "runtime/CUDA/Blas.h"
#include "runtime/CUDA/Driver.h"
#include "runtime/CUDA/Nccl.h"

#include <cublasLt.h>
#include <cuda.h>
#include <nccl.h>

#include <cstddef>
#include <type_traits>

namespace cogway::runtime::cuda {
namespace {

/// NVIDIA's type for one of the runtime's.
template <typename T>
struct Counterpart {
  using Type = T;
};
template <typename T>
using Theirs = Counterpart<T>::Type;
template <typename T>
struct Counterpart<T *> {
  using Type = Theirs<T> *;
};
template <typename T>
struct Counterpart<const T> {
  using Type = const Theirs<T>;
};

#define SAME_TYPE(ours, theirs)                                                \
  template <>                                                                  \
  struct Counterpart<ours> {                                                   \
    using Type = theirs;                                                       \
    static_assert(sizeof(Type) == sizeof(std::declval<ours>()));               \
  }
// NOLINTBEGIN(bugprone-sizeof-expression)
SAME_TYPE(Context *, CUcontext);
SAME_TYPE(Event *, CUevent);
SAME_TYPE(Graph *, CUgraph);
SAME_TYPE(GraphExec *, CUgraphExec);
SAME_TYPE(GraphNode *, CUgraphNode);
SAME_TYPE(const GraphEdge *, const CUgraphEdgeData *);
SAME_TYPE(CaptureStatus, CUstreamCaptureStatus);
SAME_TYPE(KernelFunction *, CUfunction);
SAME_TYPE(Module *, CUmodule);
SAME_TYPE(Stream *, CUstream);
SAME_TYPE(DevicePointer, CUdeviceptr);
SAME_TYPE(DeviceAttribute, CUdevice_attribute);
SAME_TYPE(FunctionAttribute, CUfunction_attribute);
SAME_TYPE(JitOption, CUjit_option);
SAME_TYPE(CaptureMode, CUstreamCaptureMode);
SAME_TYPE(BlasHandle *, cublasLtHandle_t);
SAME_TYPE(Layout *, cublasLtMatrixLayout_t);
SAME_TYPE(Matmul *, cublasLtMatmulDesc_t);
SAME_TYPE(Preference *, cublasLtMatmulPreference_t);
SAME_TYPE(DataType, cudaDataType);
SAME_TYPE(ComputeType, cublasComputeType_t);
SAME_TYPE(MatmulAttribute, cublasLtMatmulDescAttributes_t);
SAME_TYPE(LayoutAttribute, cublasLtMatrixLayoutAttribute_t);
SAME_TYPE(PreferenceAttribute, cublasLtMatmulPreferenceAttributes_t);
SAME_TYPE(AlgorithmAttribute, cublasLtMatmulAlgoConfigAttributes_t);
SAME_TYPE(Algorithm, cublasLtMatmulAlgo_t);
SAME_TYPE(HeuristicResult, cublasLtMatmulHeuristicResult_t);
SAME_TYPE(Communicator *, ncclComm_t);
SAME_TYPE(UniqueId, ncclUniqueId);
SAME_TYPE(NcclType, ncclDataType_t);
SAME_TYPE(NcclOp, ncclRedOp_t);
// NOLINTEND(bugprone-sizeof-expression)

#define SAME_FIELD(ours, theirs)                                               \
  static_assert(offsetof(HeuristicResult, ours) ==                             \
                offsetof(cublasLtMatmulHeuristicResult_t, theirs))
SAME_FIELD(algorithm, algo);
SAME_FIELD(workspaceBytes, workspaceSize);
SAME_FIELD(state, state);
SAME_FIELD(waves, wavesCount);
static_assert(alignof(Algorithm) == alignof(cublasLtMatmulAlgo_t));

#define SAME_VALUE(ours, theirs)                                               \
  static_assert(static_cast<int>(ours) == static_cast<int>(theirs))
SAME_VALUE(kErrorOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY);
SAME_VALUE(kErrorStubLibrary, CUDA_ERROR_STUB_LIBRARY);
SAME_VALUE(kErrorNoDevice, CUDA_ERROR_NO_DEVICE);
SAME_VALUE(kErrorNotReady, CUDA_ERROR_NOT_READY);
SAME_VALUE(NcclType::I32, ncclInt32);
SAME_VALUE(NcclType::F16, ncclFloat16);
SAME_VALUE(NcclType::F32, ncclFloat32);
SAME_VALUE(NcclType::BF16, ncclBfloat16);
SAME_VALUE(NcclOp::Sum, ncclSum);
SAME_VALUE(kStreamNonBlocking, CU_STREAM_NON_BLOCKING);
SAME_VALUE(kEventDisableTiming, CU_EVENT_DISABLE_TIMING);
SAME_VALUE(kEventRecordExternal, CU_EVENT_RECORD_EXTERNAL);
SAME_VALUE(DeviceAttribute::ComputeCapabilityMajor,
           CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
SAME_VALUE(DeviceAttribute::ComputeCapabilityMinor,
           CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
SAME_VALUE(DeviceAttribute::MaxSharedMemoryPerBlockOptIn,
           CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
SAME_VALUE(FunctionAttribute::MaxDynamicSharedBytes,
           CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
SAME_VALUE(JitOption::ErrorLog, CU_JIT_ERROR_LOG_BUFFER);
SAME_VALUE(JitOption::ErrorLogBytes, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
SAME_VALUE(kStreamSetCaptureDependencies, CU_STREAM_SET_CAPTURE_DEPENDENCIES);
SAME_VALUE(CaptureMode::Relaxed, CU_STREAM_CAPTURE_MODE_RELAXED);
SAME_VALUE(kBlasNotSupported, CUBLAS_STATUS_NOT_SUPPORTED);
SAME_VALUE(DataType::F32, CUDA_R_32F);
SAME_VALUE(DataType::F16, CUDA_R_16F);
SAME_VALUE(DataType::BF16, CUDA_R_16BF);
SAME_VALUE(ComputeType::F32, CUBLAS_COMPUTE_32F);
SAME_VALUE(Transpose::No, CUBLAS_OP_N);
SAME_VALUE(Transpose::Yes, CUBLAS_OP_T);
SAME_VALUE(Epilogue::Bias, CUBLASLT_EPILOGUE_BIAS);
SAME_VALUE(ReductionScheme::ComputeType,
           CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
SAME_VALUE(ReductionScheme::None, CUBLASLT_REDUCTION_SCHEME_NONE);
SAME_VALUE(AlgorithmAttribute::Id, CUBLASLT_ALGO_CONFIG_ID);
SAME_VALUE(AlgorithmAttribute::Splits, CUBLASLT_ALGO_CONFIG_SPLITK_NUM);
SAME_VALUE(MatmulAttribute::TransposeA, CUBLASLT_MATMUL_DESC_TRANSA);
SAME_VALUE(MatmulAttribute::TransposeB, CUBLASLT_MATMUL_DESC_TRANSB);
SAME_VALUE(MatmulAttribute::Epilogue, CUBLASLT_MATMUL_DESC_EPILOGUE);
SAME_VALUE(MatmulAttribute::BiasPointer, CUBLASLT_MATMUL_DESC_BIAS_POINTER);
SAME_VALUE(LayoutAttribute::BatchCount, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
SAME_VALUE(LayoutAttribute::BatchStride,
           CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
SAME_VALUE(PreferenceAttribute::MaxWorkspaceBytes,
           CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
SAME_VALUE(PreferenceAttribute::ReductionSchemeMask,
           CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK);
SAME_VALUE(PreferenceAttribute::AlignmentA,
           CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES);
SAME_VALUE(PreferenceAttribute::AlignmentB,
           CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES);
SAME_VALUE(PreferenceAttribute::AlignmentC,
           CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES);
SAME_VALUE(PreferenceAttribute::AlignmentD,
           CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES);

template <typename T>
constexpr bool kIsStatus =
    std::is_same_v<T, CUresult> || std::is_same_v<T, cublasStatus_t> ||
    std::is_same_v<T, ncclResult_t>;

template <typename Own, typename Real>
constexpr bool kAgrees = std::is_same_v<Theirs<Own>, Real> ||
                         (std::is_same_v<Own, Status> && kIsStatus<Real> &&
                          sizeof(Own) == sizeof(Real));
template <>
constexpr bool kAgrees<Status *, ncclResult_t *> =
    kAgrees<Status, ncclResult_t>;

template <typename OwnResult, typename... Own, typename RealResult,
          typename... Real>
constexpr bool agree(OwnResult (*)(Own...), RealResult (*)(Real...)) {
  return kAgrees<OwnResult, RealResult> && (kAgrees<Own, Real> && ...);
}

// The header's macros turn `theirs` into its versioned name on the way here.
#define SPELL(name) #name
#define SAME_FUNCTION(ours, theirs)                                            \
  static_assert(decltype(ours)::kName == SPELL(theirs) &&                      \
                agree(decltype(ours)::Pointer{}, decltype(&(theirs)){}))
SAME_FUNCTION(Driver::driverGetVersion, cuDriverGetVersion);
SAME_FUNCTION(Driver::getErrorName, cuGetErrorName);
SAME_FUNCTION(Driver::getErrorString, cuGetErrorString);
SAME_FUNCTION(Driver::init, cuInit);
SAME_FUNCTION(Driver::deviceGetCount, cuDeviceGetCount);
SAME_FUNCTION(Driver::streamCreateWithPriority, cuStreamCreateWithPriority);
SAME_FUNCTION(Driver::streamQuery, cuStreamQuery);
SAME_FUNCTION(Driver::deviceGet, cuDeviceGet);
SAME_FUNCTION(Driver::deviceGetName, cuDeviceGetName);
SAME_FUNCTION(Driver::deviceGetAttribute, cuDeviceGetAttribute);
SAME_FUNCTION(Driver::devicePrimaryCtxRetain, cuDevicePrimaryCtxRetain);
SAME_FUNCTION(Driver::devicePrimaryCtxRelease, cuDevicePrimaryCtxRelease);
SAME_FUNCTION(Driver::ctxSetCurrent, cuCtxSetCurrent);
SAME_FUNCTION(Driver::memGetInfo, cuMemGetInfo);
SAME_FUNCTION(Driver::memAlloc, cuMemAlloc);
SAME_FUNCTION(Driver::memFree, cuMemFree);
SAME_FUNCTION(Driver::memHostAlloc, cuMemHostAlloc);
SAME_FUNCTION(Driver::memFreeHost, cuMemFreeHost);
SAME_FUNCTION(Driver::memsetD8Async, cuMemsetD8Async);
SAME_FUNCTION(Driver::memcpyHtoDAsync, cuMemcpyHtoDAsync);
SAME_FUNCTION(Driver::memcpyDtoHAsync, cuMemcpyDtoHAsync);
SAME_FUNCTION(Driver::memcpyDtoDAsync, cuMemcpyDtoDAsync);
SAME_FUNCTION(Driver::streamCreate, cuStreamCreate);
SAME_FUNCTION(Driver::streamDestroy, cuStreamDestroy);
SAME_FUNCTION(Driver::streamSynchronize, cuStreamSynchronize);
SAME_FUNCTION(Driver::streamWaitEvent, cuStreamWaitEvent);
SAME_FUNCTION(Driver::eventCreate, cuEventCreate);
SAME_FUNCTION(Driver::eventDestroy, cuEventDestroy);
SAME_FUNCTION(Driver::eventRecord, cuEventRecord);
SAME_FUNCTION(Driver::eventRecordWithFlags, cuEventRecordWithFlags);
SAME_FUNCTION(Driver::eventElapsedTime, cuEventElapsedTime);
SAME_FUNCTION(Driver::moduleLoadDataEx, cuModuleLoadDataEx);
SAME_FUNCTION(Driver::moduleUnload, cuModuleUnload);
SAME_FUNCTION(Driver::moduleGetFunction, cuModuleGetFunction);
SAME_FUNCTION(Driver::funcSetAttribute, cuFuncSetAttribute);
SAME_FUNCTION(Driver::launchKernel, cuLaunchKernel);
SAME_FUNCTION(Driver::streamBeginCapture, cuStreamBeginCapture);
SAME_FUNCTION(Driver::streamGetCaptureInfo, cuStreamGetCaptureInfo);
SAME_FUNCTION(Driver::streamUpdateCaptureDependencies,
              cuStreamUpdateCaptureDependencies);
SAME_FUNCTION(Driver::streamEndCapture, cuStreamEndCapture);
SAME_FUNCTION(Driver::graphDestroy, cuGraphDestroy);
SAME_FUNCTION(Driver::graphInstantiate, cuGraphInstantiate);
SAME_FUNCTION(Driver::graphExecDestroy, cuGraphExecDestroy);
SAME_FUNCTION(Driver::graphLaunch, cuGraphLaunch);
SAME_FUNCTION(Blas::getStatusName, cublasLtGetStatusName);
SAME_FUNCTION(Blas::getStatusString, cublasLtGetStatusString);
SAME_FUNCTION(Blas::create, cublasLtCreate);
SAME_FUNCTION(Blas::destroy, cublasLtDestroy);
SAME_FUNCTION(Blas::matmulDescCreate, cublasLtMatmulDescCreate);
SAME_FUNCTION(Blas::matmulDescDestroy, cublasLtMatmulDescDestroy);
SAME_FUNCTION(Blas::matmulDescSetAttribute, cublasLtMatmulDescSetAttribute);
SAME_FUNCTION(Blas::matrixLayoutCreate, cublasLtMatrixLayoutCreate);
SAME_FUNCTION(Blas::matrixLayoutDestroy, cublasLtMatrixLayoutDestroy);
SAME_FUNCTION(Blas::matrixLayoutSetAttribute, cublasLtMatrixLayoutSetAttribute);
SAME_FUNCTION(Blas::matmulPreferenceCreate, cublasLtMatmulPreferenceCreate);
SAME_FUNCTION(Blas::matmulPreferenceDestroy, cublasLtMatmulPreferenceDestroy);
SAME_FUNCTION(Blas::matmulPreferenceSetAttribute,
              cublasLtMatmulPreferenceSetAttribute);
SAME_FUNCTION(Blas::matmulAlgoGetHeuristic, cublasLtMatmulAlgoGetHeuristic);
SAME_FUNCTION(Blas::matmulAlgoConfigGetAttribute,
              cublasLtMatmulAlgoConfigGetAttribute);
SAME_FUNCTION(Blas::matmul, cublasLtMatmul);
SAME_FUNCTION(Nccl::getErrorString, ncclGetErrorString);
SAME_FUNCTION(Nccl::getLastError, ncclGetLastError);
SAME_FUNCTION(Nccl::getUniqueId, ncclGetUniqueId);
SAME_FUNCTION(Nccl::commInitRank, ncclCommInitRank);
SAME_FUNCTION(Nccl::commGetAsyncError, ncclCommGetAsyncError);
SAME_FUNCTION(Nccl::commDestroy, ncclCommDestroy);
SAME_FUNCTION(Nccl::commAbort, ncclCommAbort);
SAME_FUNCTION(Nccl::groupStart, ncclGroupStart);
SAME_FUNCTION(Nccl::groupEnd, ncclGroupEnd);
SAME_FUNCTION(Nccl::allReduce, ncclAllReduce);
SAME_FUNCTION(Nccl::reduceScatter, ncclReduceScatter);
SAME_FUNCTION(Nccl::reduce, ncclReduce);
SAME_FUNCTION(Nccl::allGather, ncclAllGather);
SAME_FUNCTION(Nccl::broadcast, ncclBroadcast);

} // namespace
} // namespace cogway::runtime::cuda
