// RUN: cogway-opt %s --train-accumulate | FileCheck %s --implicit-check-not=@step

// CHECK-LABEL: @accumulate
// CHECK-SAME:    %[[SUM:[^: ]*]]: !train.tensor<f32[8]> {train.accumulator = "gradient/w"}
// CHECK-SAME:    -> (!train.tensor<f32[8]> {train.updates = "gradient/w"})
// CHECK-NEXT:    %[[GRADIENT:.*]] = train.exp
// CHECK-NEXT:    %[[NEXT:.*]] = train.add %[[SUM]], %[[GRADIENT]]
// CHECK-NEXT:    return %[[NEXT]]

// CHECK-LABEL: @update
// CHECK-SAME:    %[[SUM:[^: ]*]]: !train.tensor<f32[8]> {train.accumulator = "gradient/w"}
// CHECK-SAME:    {train.gradient = "w"}, !train.tensor<f32[8]> {train.updates = "gradient/w"}
// CHECK-NEXT:    %[[ZERO:.*]] = train.constant {value = 0
// CHECK-NEXT:    return %[[SUM]], %[[ZERO]]
func.func @step(%w: !train.tensor<f32[8]> {train.parameter = "w"})
    -> (!train.tensor<f32[8]> {train.gradient = "w"}) {
  %gradient = train.exp %w : f32[8]
  return %gradient : !train.tensor<f32[8]>
}
