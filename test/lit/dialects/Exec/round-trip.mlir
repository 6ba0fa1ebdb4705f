// What is printed parses back to itself, in the custom and the generic form.
// RUN: cogway-opt %s | cogway-opt | FileCheck %s
// RUN: cogway-opt %s --mlir-print-op-generic | cogway-opt | FileCheck %s

// CHECK: exec.arena bytes 1024 transient 64 lower_bound 576
exec.arena bytes 1024 transient 64 lower_bound 576
// CHECK: exec.dimensions [#train.dim<C:16>, #train.dim<T:64>]
exec.dimensions [#train.dim<C:16>, #train.dim<T:64>]
// CHECK: exec.state "parameter" "w" aliases ["v"] at 0 : !train.tensor<f32[16]>
exec.state "parameter" "w" aliases ["v"] at 0 : !train.tensor<f32[16]>

// CHECK: exec.kernel @exp {
// CHECK:   train.exp
exec.kernel @exp {
^bb0(%a: !train.tensor<f32[C:16]>):
  %0 = train.exp %a : f32[C:16]
  train.yield %0 : f32[C:16]
}

// CHECK: exec.code @emitted scratch 128 {
exec.code @emitted scratch 128 {
  func.func private @emitted()
}

// CHECK-LABEL: exec.entry @step flops 42 {
exec.entry @step flops 42 {
  // CHECK-NEXT: %[[W:.*]] = exec.slice at 0 bytes 64
  %w = exec.slice at 0 bytes 64
  // CHECK-NEXT: %[[X:.*]] = exec.slice at 64 bytes 256
  %x = exec.slice at 64 bytes 256
  // CHECK-NEXT: exec.input "x" %[[X]] : !train.tensor<f32[T:64]>
  exec.input "x" %x : !train.tensor<f32[T:64]>
  // CHECK-NEXT: exec.repeat <T:64> by <C:16> {
  exec.repeat <T:64> by <C:16> {
    // CHECK-NEXT: %[[PART:.*]] = exec.chunk %[[X]] stride 64
    %part = exec.chunk %x stride 64
    // CHECK-NEXT: exec.dispatch @exp ins(%[[PART]]) outs(%[[PART]]) scalars [3, 4]
    exec.dispatch @exp ins(%part) outs(%part) scalars [3, 4]
  }
  // CHECK: exec.launch ins(%[[W]]) outs(%[[W]]) {
  exec.launch ins(%w) outs(%w) {
  ^bb0(%a: !train.tensor<f32[16]>):
    %0 = train.neg %a : f32[16]
    train.yield %0 : f32[16]
  }
  // CHECK: exec.output "y" %[[X]] : !train.tensor<f32[T:64]>
  exec.output "y" %x : !train.tensor<f32[T:64]>
}

// A range is free again once its slice has been used for the last time.
// CHECK-LABEL: exec.entry @reuses_a_dead_range
exec.entry @reuses_a_dead_range flops 0 {
  %a = exec.slice at 64 bytes 64
  %b = exec.slice at 128 bytes 64
  %c = exec.slice at 64 bytes 64
  exec.dispatch @exp ins(%a) outs(%b) scalars []
  exec.dispatch @exp ins(%b) outs(%c) scalars []
}
