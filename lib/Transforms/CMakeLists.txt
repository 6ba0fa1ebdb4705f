set(source include/cogway/Transforms/Passes.td)
cogway_tablegen(${source} Transforms/Passes.h.inc -gen-pass-decls -name Transform)

cogway_add_library(CogwayTransforms
  Accumulate.cpp
  Adapters.cpp
  Autodiff.cpp
  BindDimensions.cpp
  Bucket.cpp
  Bufferize.cpp
  CacheAttention.cpp
  CacheCasts.cpp
  ChunkRows.cpp
  Clip.cpp
  CreateEntries.cpp
  Decompose.cpp
  Dgc.cpp
  Distribute.cpp
  Eager.cpp
  Epilogue.cpp
  ForwardPass.cpp
  FreshWeights.cpp
  Fuse.cpp
  Gradients.cpp
  IsolateProducts.cpp
  LossScale.cpp
  MarkActivations.cpp
  MergeProjections.cpp
  MixedPrecision.cpp
  Optimize.cpp
  Outline.cpp
  PadProducts.cpp
  PlanMemory.cpp
  PruneRows.cpp
  Recompute.cpp
  RecomputePolicy.cpp
  Regularize.cpp
  Schedule.cpp
  SplitServers.cpp
  StageSums.cpp
  Support.cpp
  Tables.cpp
  LINK CogwayAnalysis CogwayExecDialect)
