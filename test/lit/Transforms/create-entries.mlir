// RUN: cogway-opt %s --train-create-entries --canonicalize --split-input-file \
// RUN:   --verify-diagnostics | FileCheck %s --implicit-check-not=@model

// CHECK-LABEL: @init
// CHECK-SAME:    {train.input = "seed"}
// CHECK-SAME:    {train.updates = "w"}
// CHECK:         train.hash

// CHECK-LABEL: @step
// CHECK-SAME:    -> (!train.tensor<f32[]> {train.output = "loss"})
// CHECK-NEXT:    train.dropout
// CHECK-NEXT:    train.reduce
// CHECK-NEXT:    return

// CHECK-LABEL: @eval
// CHECK-SAME:    {train.output = "loss"}, {{.*}} {train.output = "logits"})
// CHECK-NEXT:    train.reduce
// CHECK-NEXT:    train.broadcast
// CHECK-NEXT:    return

// CHECK-LABEL: @predict
// CHECK-SAME:    -> (!train.tensor<f32[B, 8]> {train.output = "logits"})
// CHECK-NEXT:    train.broadcast
// CHECK-NEXT:    return

// CHECK-LABEL: @decode
// CHECK-SAME:    -> (!train.tensor<f32[B, 8]> {train.output = "next_logits"})
// CHECK-NEXT:    train.broadcast
// CHECK:         train.log
// CHECK:         return
func.func @model(
    %keys: !train.tensor<i32[]> {train.input = "row_keys"},
    %w: !train.tensor<f32[8]> {train.parameter = "w", train.init = {uniform = 0.5}})
    -> (!train.tensor<f32[]> {train.output = "loss"},
        !train.tensor<f32[B, 8]> {train.output = "logits"},
        !train.tensor<f32[B, 8]> {train.output = "next_logits"}) {
  %x = train.dropout %w, %keys {rate = 0.5} : (f32[8], i32[]) -> f32[8]
  %loss = train.reduce %x {kind = "sum", dims = [0]} : (f32[8]) -> f32[]
  %logits = train.broadcast %x {dims = [1]} : (f32[8]) -> f32[B, 8]
  return %loss, %logits, %logits : !train.tensor<f32[]>, !train.tensor<f32[B, 8]>, !train.tensor<f32[B, 8]>
}

// -----

// expected-error @+1 {{parameter 'w' needs train.init}}
func.func @model(%w: !train.tensor<f32[]> {train.parameter = "w"})
    -> (!train.tensor<f32[]> {train.output = "loss"}) {
  return %w : !train.tensor<f32[]>
}

// -----

// expected-error @+1 {{has no output named 'loss'}}
func.func @model() {
  return
}
