add_executable(cogway-trainer Main.cpp)
target_link_libraries(cogway-trainer PRIVATE CogwayRuntime)
add_executable(cogway-trainer-grpc GrpcMain.cpp)
target_link_libraries(cogway-trainer-grpc PRIVATE CogwayGrpc)

# A training binary has to run on a machine that has only the C library.
foreach(stub cogway-trainer cogway-trainer-grpc)
  target_link_options(${stub} PRIVATE -static-libstdc++ -static-libgcc)
endforeach()
