execute_process(
  COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(cogway-python NOMINSIZE NB_SUPPRESS_WARNINGS
  Batches.cpp
  Calls.cpp
  Module.cpp
  ${PROJECT_SOURCE_DIR}/tools/cogway/CompileOptions.cpp)
target_compile_definitions(cogway-python PRIVATE COGWAY_VERSION="${PROJECT_VERSION}")
target_link_libraries(cogway-python PRIVATE CogwayDriver CogwayEmbedding)
# Other extensions have their own LLVM, zlib and fmt, so none of these may show.
target_link_options(cogway-python PRIVATE LINKER:--exclude-libs,ALL)
add_dependencies(cogway-python cogway-trainer cogway-trainer-grpc)

# With links to the sources and the programs, build/python holds the package.
set(package ${PROJECT_BINARY_DIR}/python/cogway)
set_target_properties(cogway-python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${package}/bin SYMBOLIC)
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/cogway
  cogway/*.py cogway/*.pyi cogway/py.typed cogway/importer*)
foreach(source ${sources})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/cogway/${source} ${package}/${source} SYMBOLIC)
endforeach()
