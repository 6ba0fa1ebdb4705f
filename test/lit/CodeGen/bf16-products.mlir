// bf16 dot products are used only where they beat f32 multiply-adds.
// DEFINE: %{compile} = cogway-opt %s --cogway-plan --cogway-codegen=target

// RUN: %{compile}=znver4 | FileCheck %s --check-prefix=DOT
// RUN: %{compile}=skylake-avx512 | FileCheck %s --check-prefix=FMA --implicit-check-not=dpbf16ps
// RUN: %{compile}=x86-64-v3 | FileCheck %s --check-prefix=FMA --implicit-check-not=dpbf16ps

// DOT: llvm.x86.avx512bf16.dpbf16ps.512
// FMA: llvm.intr.fmuladd

!matrix = !train.tensor<bf16[256, 256]>

func.func @square(%x: !matrix {train.input = "x"}) -> (!matrix {train.output = "y"}) {
  %y = train.matmul %x, %x : !matrix
  return %y : !matrix
}
