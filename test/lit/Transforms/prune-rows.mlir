// RUN: cogway-opt %s --train-prune-rows | FileCheck %s

!x = !train.tensor<f32[T:64, 8]>
!w = !train.tensor<f32[8, 8]>
!keys = !train.tensor<i32[T:64]>
!rows = !train.tensor<i32[P:10]>
!picked = !train.tensor<f32[P:10, 8]>
!first = !train.tensor<f32[B:4, 8]>
!segments = !train.segments<B:4, T:64, S:16>

// CHECK-LABEL: @stops_at_attention
// CHECK:       %[[Y:[a-z_0-9]+]], %{{.*}} = train.attention
// CHECK-DAG:   %[[ROWS:.*]] = train.gather %[[Y]], %arg3
// CHECK-DAG:   %[[KEYS:.*]] = train.gather %arg2, %arg3
// CHECK-DAG:   %[[H:.*]] = train.linear %[[ROWS]], %arg1 {{.*}} -> f32[P:10, 8]
// CHECK:       %[[OUT:.*]] = train.dropout %[[H]], %[[KEYS]]
// CHECK:       return %[[OUT]]
func.func @stops_at_attention(%x: !x, %w: !w, %keys: !keys, %rows: !rows, %s: !segments) -> !picked {
  %y, %lse = train.attention %x, %x, %x, %s, %s {heads = 2}
      : (!x, !x, !x, !segments, !segments) -> (!x, f32[2, T:64])
  %0 = train.linear %y, %w : (!x, !w) -> !x
  %1 = train.dropout %0, %keys {rate = 0.1, stream = 0} : (!x, !keys) -> !x
  %2 = train.gather %1, %rows : (!x, !rows) -> !picked
  return %2 : !picked
}

// CHECK-LABEL: @two_gathers_become_one
// CHECK:       train.concat {{.*}} -> i32[B:4 + P:10]
// CHECK:       train.linear {{.*}} -> f32[B:4 + P:10, 8]
// CHECK-NOT:   train.linear
func.func @two_gathers_become_one(%x: !x, %w: !w, %rows: !rows, %s: !segments) -> (!picked, !first) {
  %0 = train.linear %x, %w : (!x, !w) -> !x
  %1 = train.gather %0, %rows : (!x, !rows) -> !picked
  %2 = train.first_rows %0, %s : (!x, !segments) -> !first
  return %1, %2 : !picked, !first
}

// CHECK-LABEL: @all_rows_are_read_too
// CHECK:       train.linear {{.*}} -> f32[T:64, 8]
// CHECK-NOT:   train.linear
func.func @all_rows_are_read_too(%x: !x, %w: !w, %rows: !rows) -> (!picked, !x) {
  %0 = train.linear %x, %w : (!x, !w) -> !x
  %1 = train.gather %0, %rows : (!x, !rows) -> !picked
  return %1, %0 : !picked, !x
}

// CHECK-LABEL: @a_softmax_along_the_rows_needs_them_all
// CHECK:       train.softmax %arg0 : f32[T:64]
func.func @a_softmax_along_the_rows_needs_them_all(%x: !train.tensor<f32[T:64]>, %rows: !rows)
    -> !train.tensor<f32[P:10]> {
  %0 = train.softmax %x : f32[T:64]
  %1 = train.gather %0, %rows : (f32[T:64], !rows) -> f32[P:10]
  return %1 : !train.tensor<f32[P:10]>
}

// CHECK-LABEL: @the_rows_to_read_depend_on_the_value
// CHECK:       train.add %arg0, %arg0 : i32[T:64]
func.func @the_rows_to_read_depend_on_the_value(%ids: !keys, %rows: !rows) -> !rows {
  %0 = train.add %ids, %ids : !keys
  %1 = train.gather %0, %rows : (!keys, !rows) -> !rows
  %2 = train.gather %0, %1 : (!keys, !rows) -> !rows
  return %2 : !rows
}

// CHECK-LABEL: @the_mask_depends_on_the_row_number
// CHECK:       train.dropout {{.*}} -> f32[T:64, 8]
func.func @the_mask_depends_on_the_row_number(%x: !x, %key: !train.tensor<i32[]>, %rows: !rows) -> !picked {
  %0 = train.dropout %x, %key {rate = 0.5, stream = 0} : (!x, i32[]) -> !x
  %1 = train.gather %0, %rows : (!x, !rows) -> !picked
  return %1 : !picked
}
