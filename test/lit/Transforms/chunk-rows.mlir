// RUN: cogway-opt %s --train-chunk-rows=limit=65536 | FileCheck %s

!rows = !train.tensor<f32[T:64, 8]>
!logits = !train.tensor<f32[T:64, 1024]>
!weight = !train.tensor<f32[8, 1024]>

// A result per row is stacked, and a sum over rows is carried.
// CHECK-LABEL: @rows_are_treated_alike
// CHECK:         train.chunked {{.*}}{carried = 1, chunk = #train.dim<[[C:.*:16]]>, rows = #train.dim<T:64>}
// CHECK-SAME:      -> (f32[T:64], f32[8, 1024])
// CHECK-NOT:       T:64
// CHECK:           train.matmul {{.*}} -> f32[[[C]], 1024]
// CHECK-NOT:       T:64
// CHECK:           train.matmul {{.*}} -> f32[8, 1024]
// CHECK:           train.add
// CHECK:           train.yield
func.func @rows_are_treated_alike(%x: !rows, %w: !weight) -> (!train.tensor<f32[T:64]>, !weight) {
  %logits = train.matmul %x, %w : (!rows, !weight) -> !logits
  %weights = train.exp %logits : !logits
  %sums = train.reduce %weights {kind = "sum", dims = [1]} : (!logits) -> f32[T:64]
  %turned = train.transpose %x {dims = [1, 0]} : (!rows) -> f32[8, T:64]
  %dw = train.matmul %turned, %weights : (f32[8, T:64], !logits) -> !weight
  return %sums, %dw : !train.tensor<f32[T:64]>, !weight
}

// CHECK-LABEL: @a_maximum_over_rows_cannot_be_summed
// CHECK-NOT:     train.chunked
func.func @a_maximum_over_rows_cannot_be_summed(%x: !rows, %w: !weight)
    -> !train.tensor<f32[1024]> {
  %logits = train.matmul %x, %w : (!rows, !weight) -> !logits
  %top = train.reduce %logits {kind = "max", dims = [0]} : (!logits) -> f32[1024]
  return %top : !train.tensor<f32[1024]>
}

// CHECK-LABEL: @under_the_limit
// CHECK-NOT:     train.chunked
func.func @under_the_limit(%x: !rows, %w: !train.tensor<f32[8, 256]>) -> !train.tensor<f32[T:64]> {
  %logits = train.matmul %x, %w : (!rows, f32[8, 256]) -> f32[T:64, 256]
  %sums = train.reduce %logits {kind = "sum", dims = [1]} : (f32[T:64, 256]) -> f32[T:64]
  return %sums : !train.tensor<f32[T:64]>
}

// CHECK-LABEL: @rows_of_no_fixed_size
// CHECK-NOT:     train.chunked
func.func @rows_of_no_fixed_size(%x: !train.tensor<f32[T:64, S:8]>, %w: !train.tensor<f32[S:8, 1024]>)
    -> !train.tensor<f32[T:64]> {
  %logits = train.matmul %x, %w : (f32[T:64, S:8], f32[S:8, 1024]) -> !logits
  %sums = train.reduce %logits {kind = "sum", dims = [1]} : (!logits) -> f32[T:64]
  return %sums : !train.tensor<f32[T:64]>
}
