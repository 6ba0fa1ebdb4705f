# Only the scripts that measure build these.

add_executable(cogway-bench-ceiling EXCLUDE_FROM_ALL Ceiling.cpp)
target_link_libraries(cogway-bench-ceiling PRIVATE CogwayExecutor)

add_executable(cogway-bench-matmul EXCLUDE_FROM_ALL Matmul.cpp)
cogway_use_mlir(cogway-bench-matmul)
target_link_libraries(cogway-bench-matmul PUBLIC CogwayExecutor CogwayPipeline CogwayTarget)

add_executable(cogway-bench-loopback EXCLUDE_FROM_ALL Loopback.cpp)
target_link_libraries(cogway-bench-loopback PRIVATE CogwayGrpc)
