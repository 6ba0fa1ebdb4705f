cogway_tablegen(include/cogway/CodeGen/Passes.td CodeGen/Passes.h.inc -gen-pass-decls -name CodeGen)

cogway_add_library(CogwayCodeGen
  AttentionSkeleton.cpp
  ContractionSkeleton.cpp
  CPUTarget.cpp
  ElementEmitter.cpp
  EmitKernels.cpp
  Kernel.cpp
  LowerToLLVM.cpp
  Packing.cpp
  RowSkeleton.cpp
  ScatterSkeleton.cpp
  LINK CogwayExecDialect CogwayTarget)
