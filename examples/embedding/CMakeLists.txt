cmake_minimum_required(VERSION 3.25)
project(CogwayEmbeddingExample LANGUAGES C)

find_package(Cogway REQUIRED)
add_executable(train train.c)
target_link_libraries(train PRIVATE Cogway::Runtime)
