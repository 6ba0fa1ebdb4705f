# The trainer that runs inside another program.
add_library(CogwayEmbedding STATIC
  BatchReader.cpp
  EmbeddedTrainer.cpp
  Fit.cpp
  HostBatch.cpp
  Parameters.cpp)
target_precompile_headers(CogwayEmbedding REUSE_FROM CogwayExecutor)
target_link_libraries(CogwayEmbedding PUBLIC CogwayRuntime)

# The C API. Like a training binary, it needs only the C library.
add_library(cogway-runtime SHARED CApi.cpp)
set_target_properties(cogway-runtime PROPERTIES
  OUTPUT_NAME cogway
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/CApi.map)
target_compile_definitions(cogway-runtime PRIVATE COGWAY_VERSION="${PROJECT_VERSION}")
target_include_directories(cogway-runtime PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(cogway-runtime PRIVATE CogwayEmbedding)
target_link_options(cogway-runtime PRIVATE
  -static-libstdc++ -static-libgcc LINKER:--no-undefined
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/CApi.map)
