// DEFINE: %{local} = cogway-opt %s --train-distribute='ranks=4 local-from=64'
// DEFINE: %{clipped} = %{local} --train-clip=kind=tensor-norm
// RUN: %{clipped} --train-dgc='sparsity=0.75 optimizer=momentum' | FileCheck %s

// RUN: not cogway-opt %s --train-clip --train-dgc 2>&1 | FileCheck %s --check-prefix=ALONE
// ALONE: error: train-dgc must run after train-distribute
// RUN: not %{local} --train-dgc 2>&1 | FileCheck %s --check-prefix=UNCHECKED
// UNCHECKED: error: train-dgc must run after train-clip, which checks for overflow
// RUN: not %{local} --train-clip 2>&1 | FileCheck %s --check-prefix=GLOBAL
// GLOBAL: error: local gradients take only tensor-norm clipping
// RUN: not %{clipped} --train-optimize 2>&1 | FileCheck %s --check-prefix=UNSENT
// UNSENT: error: the gradient of 'w' is local; run train-dgc instead
// RUN: not %{clipped} --train-dgc --train-regularize 2>&1 | FileCheck %s --check-prefix=GONE
// RUN: not %{clipped} --train-dgc --train-dgc 2>&1 | FileCheck %s --check-prefix=GONE
// GONE: error: @step has no gradients
// RUN: not %{clipped} --train-dgc=optimizer=lamb 2>&1 | FileCheck %s --check-prefix=LAMB
// LAMB: error: train-dgc does not suit the optimizer lamb
// RUN: not %{local} --train-accumulate 2>&1 | FileCheck %s --check-prefix=ACCUMULATE
// ACCUMULATE: error: train-accumulate must run before train-distribute
// RUN: not cogway-opt %s --train-regularize --train-distribute 2>&1 | FileCheck %s --check-prefix=SUMMED
// SUMMED: error: train-distribute must run before train-regularize
// RUN: not cogway-opt %s --train-clip --train-distribute=local-from=1 2>&1 | FileCheck %s --check-prefix=LATE
// LATE: error: train-distribute with local-from must run before train-clip

!matrix = !train.tensor<f32[10, 10]>
!vector = !train.tensor<f32[10]>

// The small tensor keeps the ordinary momentum, and the other has it only once.
// CHECK-LABEL: @step
// CHECK-SAME:    {train.optimizer_state = "velocity/w", train.per_rank}
// CHECK-SAME:    {train.optimizer_state = "residual/w", train.per_rank}
// CHECK-SAME:    {train.optimizer_state = "velocity/b"}
// CHECK-SAME:    {train.updates = "velocity/w"}
// CHECK-NOT:     {train.updates = "velocity/w"}
// CHECK:         %[[U:.*]] = train.select {{.*}} -> f32[10, 10]
// CHECK:         %[[V:.*]] = train.select {{.*}} -> f32[10, 10]
// CHECK:         %[[SENT:.*]] = train.top_k %[[V]] : (f32[10, 10]) -> i32[1, 2, sent_of_100:25]
// CHECK:         %[[ALL:.*]] = train.all_gather %[[SENT]] {{.*}} -> i32[4, 2, sent_of_100:25]
// CHECK:         train.densify %[[ALL]]
// CHECK:         train.erase %[[U]], %[[SENT]]
// CHECK:         train.erase %[[V]], %[[SENT]]
func.func @step(%w: !matrix {train.parameter = "w"}, %b: !vector {train.parameter = "b"})
    -> (!matrix {train.gradient = "w"}, !vector {train.gradient = "b"}) {
  return %w, %b : !matrix, !vector
}
