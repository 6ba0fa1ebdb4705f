// RUN: cogway-opt %s --train-pad-products | FileCheck %s

!x = !train.tensor<bf16[T:64, 16]>
!w = !train.tensor<bf16[257, 16]>
!y = !train.tensor<f32[T:64, 257]>
!low = !train.tensor<bf16[T:64, 257]>

// The weight is padded beneath its transpose, once for both products. The bias and the cast come before the slice.
// CHECK-LABEL: func.func @head
// CHECK-DAG:     %[[W:.*]] = train.concat %arg1, {{.*}} -> bf16[320, 16]
// CHECK-DAG:     train.concat %arg2, {{.*}} -> f32[320]
// CHECK-DAG:     train.transpose %[[W]]
// CHECK:         train.matmul {{.*}} -> f32[T:64, 320]
// CHECK:         train.add
// CHECK-NEXT:    train.cast
// CHECK-NEXT:    train.slice {{.*}} -> bf16[T:64, 257]
// CHECK:         %[[Y:.*]] = train.concat {{.*}} -> bf16[T:64, 320]
// CHECK-NEXT:    train.matmul %[[Y]], %[[W]]
// CHECK-NEXT:    return
func.func @head(%x: !x, %w: !w, %bias: !train.tensor<f32[257]>) -> !train.tensor<f32[T:64, 16]> {
  %0 = train.transpose %w {dims = [1, 0]} : (!w) -> bf16[16, 257]
  %1 = train.matmul %x, %0 : (!x, bf16[16, 257]) -> !y
  %2 = train.broadcast %bias {dims = [1]} : (f32[257]) -> !y
  %3 = train.add %1, %2 : !y
  %4 = train.cast %3 : (!y) -> !low
  %5 = train.matmul %4, %w : (!low, !w) -> f32[T:64, 16]
  return %5 : !train.tensor<f32[T:64, 16]>
}

// CHECK-LABEL: func.func @short_or_aligned
// CHECK-NEXT:    train.matmul %arg0, %arg1
// CHECK-NEXT:    return
func.func @short_or_aligned(%x: !train.tensor<f32[T:64, 3]>, %w: !train.tensor<f32[3, 264]>)
    -> !train.tensor<f32[T:64, 264]> {
  %0 = train.matmul %x, %w : (f32[T:64, 3], f32[3, 264]) -> f32[T:64, 264]
  return %0 : !train.tensor<f32[T:64, 264]>
}

// Only the padded rows need to be stored.
// CHECK-LABEL: func.func @bias_gradient
// CHECK:         %[[PADDED:.*]] = train.concat {{.*}} -> bf16[T:64, 320]
// CHECK:         %[[REAL:.*]] = train.slice %[[PADDED]]
// CHECK:         train.cast %[[REAL]]
func.func @bias_gradient(%y: !y, %w: !w) -> (!train.tensor<f32[T:64, 16]>, !train.tensor<f32[257]>) {
  %0 = train.exp %y : !y
  %dy = train.cast %0 : (!y) -> !low
  %dx = train.matmul %dy, %w : (!low, !w) -> f32[T:64, 16]
  %1 = train.cast %dy : (!low) -> !y
  %2 = train.reduce %1 {kind = "sum", dims = [0]} : (!y) -> f32[257]
  return %dx, %2 : !train.tensor<f32[T:64, 16]>, !train.tensor<f32[257]>
}
