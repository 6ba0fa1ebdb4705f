// RUN: cogway-opt %s --train-merge-projections | FileCheck %s

!x = !train.tensor<f32[T:64, 8]>
!narrow = !train.tensor<f32[T:64, 4]>
!w = !train.tensor<f32[8, 8]>
!v = !train.tensor<f32[4, 8]>
!s = !train.segments<B:4, T:64, S:16>

// CHECK-LABEL: @grouped_heads
// CHECK:       %[[W:.*]] = train.concat %arg1, %arg2, %arg3 {dim = 0}
// CHECK:       %[[ALL:.*]] = train.linear %arg0, %[[W]] {{.*}} -> f32[T:64, 16]
// CHECK:       %[[P:.*]]:3 = train.split %[[ALL]]
// CHECK:       train.attention %[[P]]#0, %[[P]]#1, %[[P]]#2
func.func @grouped_heads(%x: !x, %wq: !w, %wk: !v, %wv: !v, %s: !s) -> !x {
  %q = train.linear %x, %wq {transposed} : (!x, !w) -> !x
  %k = train.linear %x, %wk {transposed} : (!x, !v) -> !narrow
  %v = train.linear %x, %wv {transposed} : (!x, !v) -> !narrow
  %y, %lse = train.attention %q, %k, %v, %s, %s {heads = 2}
      : (!x, !narrow, !narrow, !s, !s) -> (!x, f32[2, T:64])
  return %y : !x
}

// CHECK-LABEL: @two_inputs
// CHECK-COUNT-3: train.linear
func.func @two_inputs(%x: !x, %memory: !x, %wq: !w, %wk: !w, %wv: !w, %s: !s) -> !x {
  %q = train.linear %x, %wq : (!x, !w) -> !x
  %k = train.linear %memory, %wk : (!x, !w) -> !x
  %v = train.linear %memory, %wv : (!x, !w) -> !x
  %y, %lse = train.attention %q, %k, %v, %s, %s {heads = 2}
      : (!x, !x, !x, !s, !s) -> (!x, f32[2, T:64])
  return %y : !x
}

// CHECK-LABEL: @one_has_no_bias
// CHECK-COUNT-3: train.linear
func.func @one_has_no_bias(%x: !x, %w: !w, %b: !train.tensor<f32[8]>, %s: !s) -> !x {
  %q = train.linear %x, %w, %b : (!x, !w, f32[8]) -> !x
  %k = train.linear %x, %w : (!x, !w) -> !x
  %v = train.linear %x, %w, %b : (!x, !w, f32[8]) -> !x
  %y, %lse = train.attention %q, %k, %v, %s, %s {heads = 2}
      : (!x, !x, !x, !s, !s) -> (!x, f32[2, T:64])
  return %y : !x
}
