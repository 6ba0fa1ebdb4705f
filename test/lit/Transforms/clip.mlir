// RUN: cogway-opt %s --train-clip --cse | FileCheck %s
// RUN: cogway-opt %s --train-clip=kind=tensor-norm | FileCheck %s --check-prefix=TENSOR
// RUN: cogway-opt %s --train-clip='kind=value only=b' | FileCheck %s --check-prefix=VALUE
// RUN: not cogway-opt %s --train-clip=kind=tight 2>&1 | FileCheck %s --check-prefix=UNKNOWN

!scalar = !train.tensor<f32[]>

// One norm covers all gradients, and one factor scales them.
// CHECK-LABEL: @step
// CHECK-SAME:    %[[LIMIT:[^: ]*]]: !train.tensor<f32[]> {train.input = "clip_norm"}
// CHECK-SAME:    {train.output = "grad_norm"}
// CHECK-DAG:     train.mul %arg0, %arg0
// CHECK-DAG:     train.mul %arg1, %arg1
// CHECK:         %[[SQUARES:.*]] = train.add
// CHECK:         %[[NORM:.*]] = train.sqrt %[[SQUARES]]
// CHECK:         train.max %[[NORM]], %[[LIMIT]]
// CHECK:         %[[SCALE:.*]] = train.select
// CHECK:         %[[A:.*]] = train.mul %arg0, %[[SCALE]]
// CHECK:         %[[B:.*]] = train.mul %arg1, %[[SCALE]]
// CHECK:         return %[[NORM]], %[[A]], %[[B]]

// Each tensor has a norm of its own, after that of all.
// TENSOR:      %[[NORM:.*]] = train.sqrt
// TENSOR:      train.sqrt %0
// TENSOR:      %[[A:.*]] = train.mul %arg0
// TENSOR:      train.sqrt %1
// TENSOR:      %[[B:.*]] = train.mul %arg1
// TENSOR-NEXT: return %[[NORM]], %[[A]], %[[B]]

// The norm covers `a` too, and is taken before an infinity could be clipped.
// VALUE:      {train.input = "clip_low"}, {{.*}} {train.input = "clip_high"}
// VALUE-DAG:  train.mul %arg0, %arg0
// VALUE-DAG:  train.mul %arg1, %arg1
// VALUE:      %[[NORM:.*]] = train.sqrt
// VALUE-NEXT: %[[RAISED:.*]] = train.max %arg1, %arg2
// VALUE-NEXT: %[[B:.*]] = train.min %[[RAISED]], %arg3
// VALUE-NEXT: return %[[NORM]], %arg0, %[[B]]

// UNKNOWN: error: unknown kind of clipping 'tight'
func.func @step(%a: !scalar {train.parameter = "a"}, %b: !scalar {train.parameter = "b"})
    -> (!scalar {train.gradient = "a"}, !scalar {train.gradient = "b"}) {
  return %a, %b : !scalar, !scalar
}
