find_package(CURL 7.85 REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

# Only the `cogway` command links it, so these may be shared libraries.
add_library(CogwayHub STATIC
  Download.cpp
  Environment.cpp
  Http.cpp
  Hub.cpp
  Name.cpp
  Remote.cpp
  Snapshot.cpp)
target_link_libraries(CogwayHub PUBLIC CogwayRuntime PRIVATE CURL::libcurl OpenSSL::Crypto)
