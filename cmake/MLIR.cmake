# Finds MLIR 22 and defines the helpers that the compiler's targets share.

# First, because MLIR's package fails in its own words when the tools are absent.
set(debianPrefix /usr/lib/llvm-22)
find_program(COGWAY_TBLGEN mlir-tblgen HINTS ${MLIR_DIR}/../../../bin ${debianPrefix}/bin)
cogway_require(COGWAY_TBLGEN "MLIR 22")
find_package(MLIR QUIET CONFIG HINTS ${debianPrefix}/lib/cmake/mlir)
cogway_require(MLIR_FOUND "MLIR 22")
string(COMPARE EQUAL "${LLVM_VERSION_MAJOR}" 22 isSupported)
cogway_require(isSupported "MLIR 22, and ${MLIR_DIR} holds ${LLVM_PACKAGE_VERSION}")
find_package(LLD QUIET CONFIG HINTS ${LLVM_LIBRARY_DIR}/cmake/lld)
cogway_require(LLD_FOUND "lld's libraries")
if(LLVM_ENABLE_ZSTD)
  cogway_require(zstd_FOUND zstd)
endif()

# The stock helpers link hundreds of static archives on Debian. The shared
# libraries link in a fraction of a second.
add_library(CogwayMLIR INTERFACE)
if(TARGET MLIR AND TARGET LLVM)
  target_link_libraries(CogwayMLIR INTERFACE MLIR LLVM)
else()
  llvm_map_components_to_libnames(llvm_libraries all-targets passes object)
  target_link_libraries(CogwayMLIR INTERFACE ${MLIR_ALL_LIBS} ${llvm_libraries})
endif()
target_include_directories(CogwayMLIR INTERFACE
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_include_directories(CogwayMLIR SYSTEM INTERFACE
  ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS} ${PROJECT_BINARY_DIR}/generated)
if(NOT LLVM_ENABLE_RTTI)
  target_compile_options(CogwayMLIR INTERFACE -fno-rtti)
endif()

add_custom_target(CogwayGenerated)
add_dependencies(CogwayMLIR CogwayGenerated)

# Writes generated/OUTPUT from SOURCE. Further arguments go to mlir-tblgen.
function(cogway_tablegen source output)
  set(path ${PROJECT_BINARY_DIR}/generated/${output})
  cmake_path(GET path PARENT_PATH folder)
  file(MAKE_DIRECTORY ${folder})
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  add_custom_command(OUTPUT ${path}
    COMMAND ${COGWAY_TBLGEN} ${ARGN} ${includes} -I${PROJECT_SOURCE_DIR}
            ${PROJECT_SOURCE_DIR}/${source} --write-if-changed -o ${path} -d ${path}.d
    DEPENDS ${PROJECT_SOURCE_DIR}/${source}
    DEPFILE ${path}.d)
  string(MAKE_C_IDENTIFIER ${output} name)
  add_custom_target(${name} DEPENDS ${path})
  add_dependencies(CogwayGenerated ${name})
endfunction()

# MLIR's core headers take seconds to parse, so every target shares one
# precompiled copy.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/Precompiled.cpp CONTENT "")
add_library(CogwayPrecompiled OBJECT ${PROJECT_BINARY_DIR}/generated/Precompiled.cpp)
target_link_libraries(CogwayPrecompiled PRIVATE CogwayMLIR)
target_compile_options(CogwayPrecompiled PRIVATE -O1)
target_precompile_headers(CogwayPrecompiled PRIVATE
  <llvm/ADT/TypeSwitch.h>
  <mlir/Dialect/Arith/IR/Arith.h>
  <mlir/Dialect/Func/IR/FuncOps.h>
  <mlir/IR/Builders.h>
  <mlir/IR/BuiltinOps.h>
  <mlir/IR/DialectImplementation.h>
  <mlir/IR/IRMapping.h>
  <mlir/IR/OpImplementation.h>
  <mlir/IR/PatternMatch.h>
  <mlir/Pass/Pass.h>
  <mlir/Pass/PassManager.h>)

# Makes TARGET a user of MLIR. A compile spends its time inside LLVM, so -O1
# costs nothing there and shortens the build.
function(cogway_use_mlir target)
  target_link_libraries(${target} PUBLIC CogwayMLIR)
  target_compile_options(${target} PRIVATE -O1)
  target_precompile_headers(${target} REUSE_FROM CogwayPrecompiled)
endfunction()

function(cogway_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "LINK")
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  cogway_use_mlir(${name})
  target_link_libraries(${name} PUBLIC ${ARG_LINK})
endfunction()
