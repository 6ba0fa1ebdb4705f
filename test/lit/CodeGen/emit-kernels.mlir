// DEFINE: %{emit} = cogway-opt %s --cogway-plan --exec-emit-kernels=target
// DEFINE: %{check} = FileCheck %s --implicit-check-not=exec.kernel --implicit-check-not=train.matmul

// RUN: %{emit}=x86-64-v3 | %{check} -D#LANES=8 -D#SUMS=12
// RUN: %{emit}=skylake-avx512 | %{check} -D#LANES=16 -D#SUMS=24
// RUN: %{emit}=neoverse-n1 | %{check} -D#LANES=4 -D#SUMS=24
// RUN: not %{emit}=abacus 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// UNKNOWN: error: {{.*}}abacus

!matrix = !train.tensor<f32[T:256, 256]>
!weight = !train.tensor<f32[256, 256]>

// A pointwise loop is two registers wide.
// CHECK-LABEL: exec.code @map_256x256
// CHECK:         arith.negf {{.*}} : vector<[[#LANES + LANES]]xf32>
func.func @negate(%x: !matrix {train.input = "x"}) -> (!matrix {train.output = "y"}) {
  %y = train.neg %x : !matrix
  return %y : !matrix
}

// A tile's sums stay in three quarters of the registers.
// CHECK-LABEL: exec.code @matmul_256x256
// CHECK:         :[[#SUMS]] = scf.for
// CHECK:         fma {{.*}} : vector<[[#LANES]]xf32>
func.func @multiply(%x: !matrix {train.input = "x"}, %w: !weight {train.parameter = "w"})
    -> (!matrix {train.output = "y"}) {
  %y = train.matmul %x, %w : (!matrix, !weight) -> !matrix
  return %y : !matrix
}
