add_subdirectory(cuda)
add_subdirectory(runtime)
if(COGWAY_BUILD_COMPILER)
  add_subdirectory(lit)
  add_subdirectory(ops)
  add_subdirectory(unit)
endif()

# The end-to-end tests run it.
add_executable(cogway-embedding-example ${PROJECT_SOURCE_DIR}/examples/embedding/train.c)
target_link_libraries(cogway-embedding-example PRIVATE cogway-runtime)
