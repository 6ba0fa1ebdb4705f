set(source include/cogway/Transforms/Passes.td)
cogway_tablegen(${source} Transforms/Passes.h.inc -gen-pass-decls -name Transform)

cogway_add_library(CogwayTransforms
  Accumulate.cpp
  Autodiff.cpp
  BindDimensions.cpp
  Bufferize.cpp
  CacheAttention.cpp
  ChunkRows.cpp
  CreateEntries.cpp
  Decompose.cpp
  Epilogue.cpp
  ForwardPass.cpp
  Fuse.cpp
  IsolateProducts.cpp
  MarkActivations.cpp
  MixedPrecision.cpp
  Optimize.cpp
  Outline.cpp
  PadProducts.cpp
  PlanMemory.cpp
  PruneRows.cpp
  Recompute.cpp
  RecomputePolicy.cpp
  Schedule.cpp
  Support.cpp
  LINK CogwayAnalysis CogwayExecDialect)
