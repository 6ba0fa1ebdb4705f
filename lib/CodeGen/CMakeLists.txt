cogway_tablegen(include/cogway/CodeGen/Passes.td CodeGen/Passes.h.inc -gen-pass-decls -name CodeGen)

cogway_add_library(CogwayCodeGen
  AttentionSkeleton.cpp
  CPU/Attention.cpp
  CPU/Contraction.cpp
  CPU/AttentionTiles.cpp
  CPU/Blocking.cpp
  CPU/CPUKernel.cpp
  CPU/Packing.cpp
  CPU/TileMultiply.cpp
  CUDA/Attention.cpp
  CUDA/CUDAKernel.cpp
  CUDA/Instructions.cpp
  CUDA/Product.cpp
  CUDA/Sweep.cpp
  CUDA/TensorCores.cpp
  ElementEmitter.cpp
  EmitKernels.cpp
  Kernel.cpp
  LowerToLLVM.cpp
  Memory.cpp
  RowPlan.cpp
  RowSkeleton.cpp
  ScatterSkeleton.cpp
  SparseSkeletons.cpp
  Work.cpp
  LINK CogwayExecDialect CogwayTarget)
