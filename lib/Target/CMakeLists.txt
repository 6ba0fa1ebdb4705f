find_package(LLD REQUIRED CONFIG HINTS ${LLVM_LIBRARY_DIR}/cmake/lld)

cogway_add_library(CogwayTarget
  Link.cpp
  Machine.cpp
  ObjectCode.cpp
  Serialize.cpp
  LINK CogwayExecDialect CogwaySchema lldELF lldCommon)
