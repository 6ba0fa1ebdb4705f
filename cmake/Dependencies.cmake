# Finds all that Cogway is built on. The tests and the Parquet reader find their own.

find_package(Threads REQUIRED)

find_program(FLATC flatc)
cogway_require(FLATC flatc)

macro(cogway_find_header variable header)
  find_path(${variable} ${header})
  cogway_require(${variable} ${header})
endmacro()

macro(cogway_find_archive variable archive)
  find_library(${variable} ${archive})
  cogway_require(${variable} ${archive})
endmacro()

macro(cogway_find_package name)
  find_package(${name} ${ARGN} QUIET)
  cogway_require(${name}_FOUND ${name})
endmacro()

# A training binary depends on no shared library but the C library's.
cogway_find_archive(PCRE2_ARCHIVE libpcre2-8.a)
cogway_find_archive(UTF8PROC_ARCHIVE libutf8proc.a)
cogway_find_archive(XXHASH_ARCHIVE libxxhash.a)
cogway_find_archive(ZLIB_ARCHIVE libz.a)

# These are used as headers only, for the same reason.
cogway_find_header(CRCUTIL_INCLUDE_DIR crcutil/generic_crc.h)
cogway_find_header(FLATBUFFERS_INCLUDE_DIR flatbuffers/flatbuffers.h)
cogway_find_header(FMT_INCLUDE_DIR fmt/format-inl.h)
cogway_find_header(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp)
cogway_find_header(TOML_INCLUDE_DIR toml++/toml.h)
cogway_find_package(CLI11)
cogway_find_package(nlohmann_json)

if(COGWAY_BUILD_COMPILER)
  include(${CMAKE_CURRENT_LIST_DIR}/MLIR.cmake)
  cogway_find_package(CURL 7.85)
  cogway_find_package(OpenSSL COMPONENTS Crypto)
endif()

if(COGWAY_BUILD_PYTHON)
  find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
  cogway_require(Python_FOUND "Python 3.11 or later, with its headers")
endif()

# Last, because it takes seconds.
cogway_find_package(PkgConfig)
pkg_check_modules(GRPC QUIET grpc++)
cogway_require(GRPC_FOUND gRPC)
