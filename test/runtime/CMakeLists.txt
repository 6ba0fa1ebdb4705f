find_package(GTest REQUIRED)
include(GoogleTest)
find_path(MPI_INCLUDE_DIR mpi.h REQUIRED
  HINTS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/openmpi/include)

add_executable(cogway-runtime-tests
  Bigram.cpp
  CommandTest.cpp
  DataTest.cpp
  Encoder.cpp
  EncoderTrainingTest.cpp
  ExecutorTest.cpp
  MemoryTest.cpp
  MpiDeclarations.cpp
  ProgramBuilder.cpp
  RecordsTest.cpp
  SubwordTest.cpp
  TextDataTest.cpp
  TokenizerTest.cpp
  TrainingTest.cpp
  WeightsTest.cpp)
target_link_libraries(cogway-runtime-tests
  PRIVATE CogwayRuntime GTest::gmock GTest::gtest_main)
# Optimising test macros takes far longer than running them.
target_compile_options(cogway-runtime-tests PRIVATE -O0)
target_compile_definitions(cogway-runtime-tests
  PRIVATE COGWAY_TRAINER="$<TARGET_FILE:cogway-trainer>")
target_include_directories(cogway-runtime-tests
  SYSTEM PRIVATE ${MPI_INCLUDE_DIR} ${PROTOZERO_INCLUDE_DIR})
add_dependencies(cogway-runtime-tests cogway-trainer)
gtest_discover_tests(cogway-runtime-tests
  TEST_PREFIX runtime. DISCOVERY_MODE PRE_TEST)
