// RUN: cogway-opt %s --split-input-file --train-cache-attention='rows=32 hypotheses=2 precision=bf16' | FileCheck %s

!ids = !train.tensor<i32[T:64]>
!x = !train.tensor<f32[T:64, 8]>
!table = !train.tensor<f32[16, 8]>
!last = !train.tensor<f32[B:4, 8]>
!s = !train.segments<B:4, T:64, S:16>

// CHECK-LABEL: func @decode
// CHECK-SAME:  segments<N:2, T:64, S:16>
// CHECK-SAME:  %[[KEYS:[a-z0-9]+]]: !train.tensor<bf16[32, 8]> {train.cache = "keys/0"}
// CHECK:       train.attention {{.*}}causal
// CHECK:       train.scatter %[[KEYS]]

// CHECK-LABEL: func @extend
// CHECK-SAME:  %[[POSITIONS:[a-z0-9]+]]: !train.tensor<i32[H:2]> {train.input = "new_positions"}
// CHECK-SAME:  %[[KEYS:[a-z0-9]+]]: !train.tensor<bf16[32, 8]> {train.cache = "keys/0"}
// CHECK-SAME:  %[[NEW:[a-z0-9]+]]: !train.tensor<i32[H:2]> {train.input = "new_rows"}
// CHECK-SAME:  %[[CONTEXT:[a-z0-9]+]]: !train.tensor<i32[K:32]> {train.input = "context_rows"}
// CHECK:       train.gather %arg0, %[[POSITIONS]]
// CHECK:       %[[FILLED:.*]] = train.scatter %[[KEYS]], %[[NEW]]
// CHECK:       %[[K:.*]] = train.gather %[[FILLED]], %[[CONTEXT]]
// CHECK:       %[[Y:[a-z_0-9]+]], %{{.*}} = train.attention %{{.*}}, %[[K]],
// CHECK-NOT:   causal
// CHECK:       return %[[FILLED]], %{{.*}}, %[[Y]] :
func.func @decode(%w: !table {train.parameter = "w"}, %ids: !ids {train.input = "input_ids"},
                  %s: !s {train.input = "segments"}) -> (!last {train.output = "next_logits"}) {
  %positions = train.positions %s : (!s) -> !ids
  %0 = train.gather %w, %ids : (!table, !ids) -> !x
  %1 = train.gather %w, %positions : (!table, !ids) -> !x
  %2 = train.add %0, %1 : !x
  %y, %lse = train.attention %2, %2, %2, %s, %s {heads = 2, causal}
      : (!x, !x, !x, !s, !s) -> (!x, f32[2, T:64])
  %3 = train.last_rows %y, %s : (!x, !s) -> !last
  return %3 : !last
}

// -----

!ids = !train.tensor<i32[T:64]>
!x = !train.tensor<f32[T:64, 8]>
!table = !train.tensor<f32[16, 8]>
!last = !train.tensor<f32[B:4, 8]>
!s = !train.segments<B:4, T:64, S:16>

// A later token changes an earlier one's keys.
// CHECK-LABEL: func @decode
// CHECK-NOT:   train.cache
// CHECK-NOT:   @extend
func.func @decode(%w: !table {train.parameter = "w"}, %ids: !ids {train.input = "input_ids"},
                  %s: !s {train.input = "segments"}) -> (!last {train.output = "next_logits"}) {
  %0 = train.gather %w, %ids : (!table, !ids) -> !x
  %y, %lse = train.attention %0, %0, %0, %s, %s {heads = 2}
      : (!x, !x, !x, !s, !s) -> (!x, f32[2, T:64])
  %1 = train.last_rows %y, %s : (!x, !s) -> !last
  return %1 : !last
}

// -----

!ids = !train.tensor<i32[T:64]>
!x = !train.tensor<f32[T:64, 8]>
!table = !train.tensor<f32[16, 8]>
!last = !train.tensor<f32[B:4, 8]>
!s = !train.segments<B:4, T:64, S:16>

// Each token reads its neighbour.
// CHECK-LABEL: func @decode
// CHECK-NOT:   @extend
func.func @decode(%w: !table {train.parameter = "w"}, %ids: !ids {train.input = "input_ids"},
                  %s: !s {train.input = "segments"}) -> (!last {train.output = "next_logits"}) {
  %row = train.iota {dim = 0} : !ids
  %one = train.constant {value = 1} : !ids
  %before = train.sub %row, %one : !ids
  %previous = train.gather %ids, %before : (!ids, !ids) -> !ids
  %0 = train.gather %w, %previous : (!table, !ids) -> !x
  %1 = train.last_rows %0, %s : (!x, !s) -> !last
  return %1 : !last
}
