// RUN: cogway-opt %s --train-autodiff --canonicalize --split-input-file \
// RUN:   --verify-diagnostics | FileCheck %s

// A weight that is used twice has one gradient, the sum. An unused one has none.
// CHECK-LABEL: @step
// CHECK-SAME:    %[[X:[^:]*]]: !train.tensor<f32[]> {train.input
// CHECK-SAME:    {train.output = "loss"}, !train.tensor<f32[]> {train.gradient = "w"})
// CHECK:         %[[EXP:.*]] = train.exp
// CHECK:         %[[LOSS:.*]] = train.add
// CHECK:         %[[GRADIENT:.*]] = train.add %[[EXP]], %[[X]]
// CHECK:         return %[[LOSS]], %[[GRADIENT]]
func.func @step(%x: !train.tensor<f32[]> {train.input = "x"},
                %w: !train.tensor<f32[]> {train.parameter = "w"},
                %unused: !train.tensor<f32[]> {train.parameter = "unused"})
    -> (!train.tensor<f32[]> {train.output = "loss"}) {
  %0 = train.mul %x, %w : f32[]
  %1 = train.exp %w : f32[]
  %loss = train.add %0, %1 : f32[]
  return %loss : !train.tensor<f32[]>
}

// -----

// A composite stays whole going forward, and is rebuilt from its operand going back.
// CHECK-LABEL: @step
// CHECK:         train.silu %arg0
// CHECK:         train.sigmoid %arg0
func.func @step(%w: !train.tensor<f32[]> {train.parameter = "w"})
    -> (!train.tensor<f32[]> {train.output = "loss"}) {
  %loss = train.silu %w : f32[]
  return %loss : !train.tensor<f32[]>
}

// -----

func.func @step(%w: !train.tensor<f32[8, 8]> {train.parameter = "w"})
    -> (!train.tensor<f32[]> {train.output = "loss"}) {
  // expected-error @+1 {{'train.partial_sum' op has no gradient rule}}
  %0 = train.partial_sum %w : (f32[8, 8]) -> f32[2, 8]
  %loss = train.reduce %0 {kind = "sum", dims = [0, 1]} : (f32[2, 8]) -> f32[]
  return %loss : !train.tensor<f32[]>
}

// -----

// expected-error @+1 {{needs a scalar output named 'loss'}}
func.func @step(%w: !train.tensor<f32[8]> {train.parameter = "w"})
    -> (!train.tensor<f32[8]> {train.output = "loss"}) {
  return %w : !train.tensor<f32[8]>
}

// -----

// expected-error @+1 {{the loss depends on no parameter}}
func.func @step(%w: !train.tensor<f32[]> {train.parameter = "w"})
    -> (!train.tensor<f32[]> {train.output = "loss"}) {
  %loss = train.stop_gradient %w : f32[]
  return %loss : !train.tensor<f32[]>
}
