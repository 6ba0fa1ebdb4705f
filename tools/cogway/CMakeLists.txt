add_executable(cogway CompileOptions.cpp Main.cpp)
target_compile_definitions(cogway PRIVATE COGWAY_VERSION="${PROJECT_VERSION}")
target_link_libraries(cogway PRIVATE CogwayDriver)
# It looks for the stubs beside itself.
add_dependencies(cogway cogway-trainer cogway-trainer-grpc)
