// Nothing is left that would become a call of the C library, or scalar code.
// RUN: cogway-opt %s --cogway-plan --exec-emit-kernels=target=x86-64-v3 --exec-lower-to-llvm \
// RUN:   | FileCheck %s --implicit-check-not='{{(arith|math|scf|vector)\.}}' \
// RUN:     --implicit-check-not='llvm.call @' --implicit-check-not=llvm.fptrunc \
// RUN:     --implicit-check-not='llvm.intr.{{exp|log|tanh}}'

// The signature is the kernel ABI's.
// CHECK:      exec.code @[[NAME:[^ ]*]]
// CHECK-NEXT:   llvm.func @[[NAME]]({{.*}}!llvm.ptr{{.*}}!llvm.ptr{{.*}}!llvm.ptr{{.*}}!llvm.ptr{{.*}}i64{{.*}}i64) -> i64
// CHECK:          llvm.intr.fmuladd{{.*}} -> vector<16xf32>
func.func @curves(%x: !train.tensor<f32[T:64, 64]> {train.input = "x"})
    -> (!train.tensor<bf16[T:64, 64]> {train.output = "y"}) {
  %0 = train.exp %x : f32[T:64, 64]
  %1 = train.log %0 : f32[T:64, 64]
  %2 = train.tanh %1 : f32[T:64, 64]
  %3 = train.erf %2 : f32[T:64, 64]
  %y = train.cast %3 : (f32[T:64, 64]) -> bf16[T:64, 64]
  return %y : !train.tensor<bf16[T:64, 64]>
}
