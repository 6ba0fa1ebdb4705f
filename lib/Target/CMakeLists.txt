cogway_add_library(CogwayTarget
  Link.cpp
  Machine.cpp
  ObjectCode.cpp
  Serialize.cpp
  LINK CogwayExecDialect CogwaySchema lldELF lldCommon)
# Some of its files take LLVM's `Type` and `Value`, and others MLIR's.
set_target_properties(CogwayTarget PROPERTIES UNITY_BUILD OFF)
