// RUN: cogway-opt %s --train-distribute | FileCheck %s
// RUN: cogway-opt %s --train-distribute=transport=bf16 | FileCheck %s --check-prefix=HALF
// RUN: cogway-opt %s --train-distribute='ranks=4 shard-from=64' --train-clip --train-optimize=optimizer=lamb \
// RUN:   | FileCheck %s --check-prefix=SHARD
// RUN: cogway-opt %s --train-clip --train-distribute | FileCheck %s --check-prefix=REPLICA
// RUN: cogway-opt %s --train-distribute='local-from=64 dense-step' | FileCheck %s --check-prefix=LOCAL
// RUN: cogway-opt %s --train-accumulate=keep-step --train-distribute | FileCheck %s --check-prefix=LAST

!matrix = !train.tensor<f32[10, 10]>
!vector = !train.tensor<f32[10]>

// A collective stands where its gradient is finished.
// CHECK:      train.matmul
// CHECK-NEXT: %[[A:.*]] = train.all_reduce
// CHECK:      train.reduce
// CHECK-NEXT: %[[B:.*]] = train.all_reduce
// CHECK-NEXT: return %[[B]], %[[A]]

// HALF:      %[[NARROW:.*]] = train.cast {{.*}} -> bf16[10, 10]
// HALF-NEXT: %[[SUM:.*]] = train.all_reduce %[[NARROW]]
// HALF-NEXT: train.cast %[[SUM]] {{.*}} -> f32[10, 10]

// State is kept for three rows. The norm, and both of LAMB's, cover all shards.
// SHARD:         {train.input = "rank"}
// SHARD-SAME:    f32[3, 10]> {train.optimizer_state = "moment1/w", train.shard_of = 10 : i64}
// SHARD:         train.reduce_scatter {{.*}} : (f32[10, 10]) -> f32[3, 10]
// SHARD:         train.all_reduce {{.*}} : f32[10]
// SHARD-COUNT-3: train.all_reduce {{.*}} : f32[]
// SHARD:         train.all_gather {{.*}} : (f32[3, 10]) -> f32[10, 10]

// REPLICA:         train.select
// REPLICA-COUNT-2: train.all_reduce {{.*}} : f32[10
// REPLICA:         train.all_reduce {{.*}} : f32[]
// REPLICA:         train.sqrt

// LOCAL-LABEL: @step
// LOCAL-SAME:    {cogway.placement = "local", train.parameter = "w"}
// LOCAL-NOT:     train.all_reduce {{.*}} : f32[10, 10]
// LOCAL-LABEL: @dense_step
// LOCAL:         train.all_reduce {{.*}} : f32[10, 10]

// Only the last micro-batch sends, and it adds the others' sum first.
// LAST-LABEL: @accumulate
// LAST-NOT:     train.all_reduce
// LAST-LABEL: @step
// LAST:         train.matmul
// LAST-NEXT:    %[[SUM:.*]] = train.add
// LAST-NEXT:    train.all_reduce %[[SUM]]
// LAST-NOT:   @update
func.func @step(%w: !matrix {train.parameter = "w"}, %b: !vector {train.parameter = "b"})
    -> (!vector {train.gradient = "b"}, !matrix {train.gradient = "w"}) {
  %0 = train.matmul %w, %w : !matrix
  %1 = train.reduce %w {kind = "sum", dims = [0]} : (!matrix) -> !vector
  return %1, %0 : !vector, !matrix
}
