# The components Commands and Library make an installed tree, which may be moved.
# Commands and Python make the folder `cogway` of a wheel.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# `cogway` looks for the others beside itself.
foreach(command cogway cogway-opt cogway-parquet cogway-trainer cogway-trainer-grpc)
  if(TARGET ${command})
    install(TARGETS ${command} EXPORT Cogway DESTINATION bin COMPONENT Commands)
  endif()
endforeach()

set_target_properties(cogway-runtime PROPERTIES EXPORT_NAME Runtime)
install(TARGETS cogway-runtime EXPORT Cogway COMPONENT Library
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/cogway/cogway.h
  DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/cogway COMPONENT Library)

if(TARGET cogway-python)
  install(TARGETS cogway-python DESTINATION . COMPONENT Python EXCLUDE_FROM_ALL)
endif()

# LLVM's libraries stay where they are. With the same search path in both trees,
# CMake need not leave room in it, as empty entries that mean the current folder.
foreach(target cogway cogway-opt cogway-python)
  if(TARGET ${target})
    set_target_properties(${target} PROPERTIES
      BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
  endif()
endforeach()

set(packageFolder ${CMAKE_INSTALL_LIBDIR}/cmake/Cogway)
install(EXPORT Cogway NAMESPACE Cogway:: FILE CogwayConfig.cmake
  DESTINATION ${packageFolder} COMPONENT Library)
write_basic_package_version_file(CogwayConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/CogwayConfigVersion.cmake
  DESTINATION ${packageFolder} COMPONENT Library)
install(FILES LICENSE DESTINATION share/doc/cogway COMPONENT Commands)
