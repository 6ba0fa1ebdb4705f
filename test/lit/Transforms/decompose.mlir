// RUN: cogway-opt %s --train-decompose | FileCheck %s --check-prefixes=CHECK,KEPT
// RUN: cogway-opt %s --train-decompose=skeletons | FileCheck %s --check-prefixes=CHECK,ALL \
// RUN:   --implicit-check-not=train.attention --implicit-check-not=train.positions

!rows = !train.tensor<f32[T, 8]>
!segments = !train.segments<B:2, T, S>

// CHECK-LABEL: @linear
// CHECK:         %[[TURNED:.*]] = train.transpose %arg1
// CHECK:         %[[PRODUCT:.*]] = train.matmul %arg0, %[[TURNED]]
// CHECK:         %[[BIAS:.*]] = train.broadcast %arg2
// CHECK:         %[[SUM:.*]] = train.add %[[PRODUCT]], %[[BIAS]]
// CHECK:         return %[[SUM]]
func.func @linear(%x: !rows, %w: !train.tensor<f32[8, 8]>, %b: !train.tensor<f32[8]>) -> !rows {
  %y = train.linear %x, %w, %b {transposed} : (!rows, f32[8, 8], f32[8]) -> !rows
  return %y : !rows
}

// Its decomposition has composites of its own, which go too.
// CHECK-LABEL: @attention
// KEPT-NEXT:     train.attention
// ALL-COUNT-2:   train.matmul
func.func @attention(%x: !rows, %s: !segments) -> !rows {
  %y, %log_sum = train.attention %x, %x, %x, %s, %s {heads = 2, causal}
      : (!rows, !rows, !rows, !segments, !segments) -> (!rows, f32[2, T])
  return %y : !rows
}
