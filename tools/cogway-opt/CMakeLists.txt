add_executable(cogway-opt Main.cpp)
cogway_use_mlir(cogway-opt)
target_link_libraries(cogway-opt PRIVATE CogwayPipeline)
