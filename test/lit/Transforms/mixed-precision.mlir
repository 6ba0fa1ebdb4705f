// RUN: cogway-opt %s --train-mixed-precision | FileCheck %s

!rows = !train.tensor<f32[T, 8]>
!square = !train.tensor<f32[8, 8]>
!vector = !train.tensor<f32[8]>

// The bias joins the sum unrounded, and the result keeps its declared type.
// CHECK-LABEL: @products_run_in_bf16
func.func @products_run_in_bf16(%x: !rows, %w: !square, %b: !vector) -> !rows {
  // CHECK:      train.linear {{.*}} : (bf16[T, 8], bf16[8, 8], f32[8]) -> bf16[T, 8]
  %0 = train.linear %x, %w, %b : (!rows, !square, !vector) -> !rows
  // CHECK-NEXT: train.gelu {{.*}} : bf16[T, 8]
  %1 = train.gelu %0 : !rows
  // CHECK-NEXT: train.cast {{.*}} -> f32[T, 8]
  return %1 : !rows
}

// CHECK-LABEL: @statistics_and_residuals_stay_f32
func.func @statistics_and_residuals_stay_f32(%x: !rows, %w: !square) -> (!rows, !rows) {
  %0 = train.matmul %x, %w : (!rows, !square) -> !rows
  // CHECK: train.softmax {{.*}} : f32[T, 8]
  %1 = train.softmax %0 : !rows
  // CHECK: train.add {{.*}} : f32[T, 8]
  %2 = train.add %0, %x : !rows
  return %1, %2 : !rows, !rows
}
