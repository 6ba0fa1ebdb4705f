add_subdirectory(Emulator)

# Only the tests need the toolkit: its headers for the stand-ins, and ptxas.
function(cogway_is_cuda_13 result folder)
  if(EXISTS ${folder}/cuda.h)
    file(STRINGS ${folder}/cuda.h version REGEX "^#define CUDA_VERSION 13[0-9]+$")
  endif()
  if(NOT version)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_path(COGWAY_CUDA_INCLUDE_DIR cublasLt.h
  HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include
  VALIDATOR cogway_is_cuda_13)
if(NOT COGWAY_CUDA_INCLUDE_DIR)
  message(WARNING "Without CUDA 13's headers, the CUDA device goes untested. "
                  "Set CUDA_HOME, or run scripts/test, which installs them")
  return()
endif()
find_path(COGWAY_NCCL_INCLUDE_DIR nccl.h REQUIRED
  HINTS ${COGWAY_CUDA_INCLUDE_DIR} ${COGWAY_CUDA_INCLUDE_DIR}/../../nccl/include)
find_program(COGWAY_PTXAS ptxas HINTS ${COGWAY_CUDA_INCLUDE_DIR}/../bin)

add_library(CogwayCudaHeaders INTERFACE)
target_include_directories(CogwayCudaHeaders
  SYSTEM INTERFACE ${COGWAY_CUDA_INCLUDE_DIR} ${COGWAY_NCCL_INCLUDE_DIR})

find_package(fmt REQUIRED)
add_subdirectory(StandIns)

find_package(GTest REQUIRED)
include(GoogleTest)

add_executable(cogway-cuda-tests
  ../runtime/ProgramBuilder.cpp
  Declarations.cpp
  DeviceTest.cpp
  ErrorsTest.cpp
  GpuBuilder.cpp
  OrderingTest.cpp
  ProductsTest.cpp
  StandInsTest.cpp)
# The device finds the stand-ins by name, since they are already loaded.
target_link_libraries(cogway-cuda-tests PRIVATE
  CogwayBlasStandIn CogwayDriverStandIn CogwayNvtxStandIn CogwayCudaHeaders
  CogwayRuntime GTest::gmock GTest::gtest_main)
target_link_options(cogway-cuda-tests PRIVATE LINKER:--no-as-needed)
target_compile_options(cogway-cuda-tests PRIVATE -O0)
target_compile_definitions(cogway-cuda-tests
  PRIVATE COGWAY_NVTX_STAND_IN="$<TARGET_FILE:CogwayNvtxStandIn>")
gtest_discover_tests(cogway-cuda-tests
  TEST_PREFIX cuda. DISCOVERY_MODE PRE_TEST)
