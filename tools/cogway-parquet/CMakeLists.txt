# Optional. Arrow is that of a pyarrow wheel, or else any that is installed.
set(COGWAY_PYARROW "" CACHE PATH "The folder of the pyarrow package")

if(COGWAY_PYARROW)
  # The wheel has no CMake package, and its libraries only versioned names.
  file(GLOB arrow ${COGWAY_PYARROW}/libparquet.so.* ${COGWAY_PYARROW}/libarrow.so.*)
  if(NOT arrow)
    message(WARNING "${COGWAY_PYARROW} no longer has Arrow. "
                    "To read Parquet, run scripts/build --parquet")
    return()
  endif()
else()
  find_package(Parquet CONFIG QUIET)
  if(NOT TARGET Parquet::parquet_shared)
    return()
  endif()
  set(arrow Parquet::parquet_shared)
endif()

add_executable(cogway-parquet Main.cpp)
target_link_libraries(cogway-parquet PRIVATE ${arrow})
if(COGWAY_PYARROW)
  target_include_directories(cogway-parquet SYSTEM PRIVATE ${COGWAY_PYARROW}/include)
endif()
