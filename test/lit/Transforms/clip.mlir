// RUN: cogway-opt %s --train-clip --cse | FileCheck %s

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
func.func @step(%a: !scalar {train.parameter = "a"}, %b: !scalar {train.parameter = "b"})
    -> (!scalar {train.gradient = "a"}, !scalar {train.gradient = "b"}) {
  return %a, %b : !scalar, !scalar
}
