# Libraries with the names of NVIDIA's, so that a training binary runs on them
# unchanged. They are compiled against NVIDIA's headers.
function(cogway_add_stand_in target name version)
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name}
    SOVERSION ${version}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/cuda/lib
    BUILD_RPATH_USE_ORIGIN ON)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE CogwayCudaHeaders fmt::fmt-header-only)
  target_link_options(${target} PRIVATE LINKER:--no-undefined)
endfunction()

cogway_add_stand_in(CogwayDriverStandIn cuda 1
  Context.cpp Kernels.cpp Memory.cpp Streams.cpp)
target_link_libraries(CogwayDriverStandIn PRIVATE CogwayEmulator)

cogway_add_stand_in(CogwayBlasStandIn cublasLt 13 BlasLt.cpp Gemm.cpp)
target_link_libraries(CogwayBlasStandIn PRIVATE CogwayDriverStandIn)

cogway_add_stand_in(CogwayNcclStandIn nccl 2 Nccl.cpp)
target_link_libraries(CogwayNcclStandIn PRIVATE CogwayDriverStandIn)

cogway_add_stand_in(CogwayNvtxStandIn nvtx3interop 1 Nvtx.cpp)

add_custom_target(CogwayStandIns)
add_dependencies(CogwayStandIns
  CogwayBlasStandIn CogwayDriverStandIn CogwayNcclStandIn CogwayNvtxStandIn)
