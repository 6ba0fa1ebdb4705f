add_executable(cogway-trainer Main.cpp)
target_link_libraries(cogway-trainer PRIVATE CogwayRuntime)
# A training binary has to run on a machine that has only the C library.
target_link_options(cogway-trainer PRIVATE -static-libstdc++ -static-libgcc)
