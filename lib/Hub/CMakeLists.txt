# No training binary links it, so it may use shared libraries.
add_library(CogwayHub STATIC
  Download.cpp
  Environment.cpp
  Http.cpp
  Hub.cpp
  Name.cpp
  Remote.cpp
  Snapshot.cpp)
target_link_libraries(CogwayHub PUBLIC CogwayRuntime PRIVATE CURL::libcurl OpenSSL::Crypto)
