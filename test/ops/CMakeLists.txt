find_package(GTest REQUIRED)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
set(callsHeader ${generated}/test/ops/Calls_generated.h)
add_custom_command(
  OUTPUT ${callsHeader}
  COMMAND ${FLATC} --cpp --gen-object-api -o ${generated}/test/ops
          ${CMAKE_CURRENT_SOURCE_DIR}/Calls.fbs
  DEPENDS Calls.fbs)

add_executable(cogway-op-runner Comparison.cpp Runner.cpp ${callsHeader})
target_include_directories(cogway-op-runner SYSTEM PRIVATE ${generated})
target_link_libraries(cogway-op-runner PRIVATE CogwayDevices)
# scripts/gpu-check takes it to another machine.
target_link_options(cogway-op-runner PRIVATE -static-libstdc++ -static-libgcc)

add_executable(cogway-op-tests
  Case.cpp
  CasesTest.cpp
  Compiled.cpp
  DropoutTest.cpp
  InterpreterTest.cpp
  PlantedFaultTest.cpp
  Support.cpp
  Trials.cpp)
cogway_use_mlir(cogway-op-tests)
target_include_directories(cogway-op-tests SYSTEM PRIVATE ${generated})
target_link_libraries(cogway-op-tests
  PRIVATE CogwayInterpreter CogwayPipeline CogwayRuntime GTest::gmock)
add_dependencies(cogway-op-tests cogway-op-runner)
set_property(SOURCE Case.cpp PROPERTY COMPILE_DEFINITIONS
  COGWAY_CASES="${CMAKE_CURRENT_SOURCE_DIR}/cases")
set_property(SOURCE Compiled.cpp PROPERTY COMPILE_DEFINITIONS
  COGWAY_RUNNER="$<TARGET_FILE:cogway-op-runner>")

if(TARGET CogwayStandIns AND COGWAY_PTXAS)
  add_dependencies(cogway-op-tests CogwayStandIns)
  set_property(SOURCE Compiled.cpp APPEND PROPERTY COMPILE_DEFINITIONS
    COGWAY_STAND_INS="${PROJECT_BINARY_DIR}/test/cuda/lib" COGWAY_PTXAS="${COGWAY_PTXAS}")
endif()

# The runner again, for the other architecture's kernels to run under QEMU.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  set(foreign x86_64)
else()
  set(foreign aarch64)
endif()
find_program(COGWAY_FOREIGN_CXX ${foreign}-linux-gnu-g++)
find_program(COGWAY_QEMU qemu-${foreign})
if(COGWAY_FOREIGN_CXX AND COGWAY_QEMU)
  get_target_property(sources CogwayExecutor SOURCES)
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/runtime/)
  set(includes $<TARGET_PROPERTY:cogway-op-runner,INCLUDE_DIRECTORIES>)
  set(objects)
  set(own Comparison.cpp CpuOnly.cpp Runner.cpp)
  list(TRANSFORM own PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
  foreach(source ${sources} ${own})
    cmake_path(GET source STEM stem)
    set(object ${CMAKE_CURRENT_BINARY_DIR}/${stem}.${foreign}.o)
    add_custom_command(OUTPUT ${object}
      COMMAND ${COGWAY_FOREIGN_CXX} -std=c++20 -Og
              "-I$<JOIN:${includes},;-I>" -MMD -MF ${object}.d
              -c ${source} -o ${object}
      DEPENDS ${source} ${callsHeader} CogwaySchemaHeader
      DEPFILE ${object}.d
      COMMAND_EXPAND_LISTS)
    list(APPEND objects ${object})
  endforeach()
  set(foreignRunner ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/cogway-op-runner-${foreign})
  add_custom_command(OUTPUT ${foreignRunner}
    COMMAND ${COGWAY_FOREIGN_CXX} -static -pthread ${objects} -o ${foreignRunner}
    DEPENDS ${objects})
  add_custom_target(cogway-op-runner-foreign DEPENDS ${foreignRunner})
  add_dependencies(cogway-op-runner-foreign cogway-op-runner)
  add_dependencies(cogway-op-tests cogway-op-runner-foreign)
  set_property(SOURCE Compiled.cpp APPEND PROPERTY COMPILE_DEFINITIONS
    COGWAY_FOREIGN_RUNNER="${foreignRunner}" COGWAY_QEMU="${COGWAY_QEMU}")
else()
  message(WARNING "Without ${foreign}-linux-gnu-g++ and qemu-${foreign}, "
                  "the ${foreign} kernels go untested")
endif()

# One process for each file of cases, so that they run in parallel.
file(GLOB tables CONFIGURE_DEPENDS cases/*.mlir)
foreach(table ${tables})
  cmake_path(GET table STEM name)
  add_test(NAME ops.${name} COMMAND cogway-op-tests --gtest_filter=${name}/*)
  # Before the short tests, which then keep every core busy to the end.
  set_tests_properties(ops.${name} PROPERTIES COST 1)
endforeach()
add_test(NAME ops.others COMMAND cogway-op-tests --gtest_filter=-*/*)
