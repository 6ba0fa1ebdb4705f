# With CMAKE_UNITY_BUILD, the files that a target has in one folder are compiled
# as one. That shortens a first build and lengthens the next, so it is for builds
# that happen once, and for clang-tidy.

function(cogway_group_by_folder directory)
  get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
  foreach(target ${targets})
    set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
    get_target_property(sources ${target} SOURCES)
    # Files that are generated or another project's have absolute paths.
    list(FILTER sources INCLUDE REGEX "^[^/].*\\.cpp$")
    foreach(source ${sources})
      cmake_path(GET source PARENT_PATH folder)
      string(MAKE_C_IDENTIFIER "of/${folder}" group)
      set_source_files_properties(${directory}/${source} DIRECTORY ${directory}
        PROPERTIES UNITY_GROUP ${group})
    endforeach()
  endforeach()
  get_directory_property(children DIRECTORY ${directory} SUBDIRECTORIES)
  foreach(child ${children})
    cogway_group_by_folder(${child})
  endforeach()
endfunction()

cogway_group_by_folder(${PROJECT_SOURCE_DIR})
