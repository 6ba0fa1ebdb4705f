# Optional. Arrow is that of a pyarrow wheel, or else any that is installed.
set(COGWAY_PYARROW "" CACHE PATH "The folder of the pyarrow package")
if(SKBUILD)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import pyarrow; print(*pyarrow.__path__)"
    OUTPUT_VARIABLE COGWAY_PYARROW OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endif()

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
set_target_properties(cogway-parquet PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
if(NOT COGWAY_PYARROW)
  set_target_properties(cogway-parquet PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  return()
endif()

# That package may not outlast the build, so its libraries go with the program.
target_include_directories(cogway-parquet SYSTEM PRIVATE ${COGWAY_PYARROW}/include)
set(folder lib/cogway)
set_target_properties(cogway-parquet PROPERTIES INSTALL_RPATH $ORIGIN/../${folder})
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
file(CREATE_LINK ${COGWAY_PYARROW} ${PROJECT_BINARY_DIR}/${folder} SYMBOLIC)
install(FILES ${arrow} DESTINATION ${folder} COMPONENT Commands)
file(GLOB licenses ${COGWAY_PYARROW}-*.dist-info/licenses/*)
install(FILES ${licenses} DESTINATION share/doc/cogway/arrow COMPONENT Commands)
