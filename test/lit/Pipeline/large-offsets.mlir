// 42 x 1024 x 50,257 is past 2^31 elements. Sizes and offsets must not wrap.
// RUN: cogway-opt %s --cogway-plan | FileCheck %s
// RUN: cogway-opt %s --cogway-plan --cogway-codegen=target=x86-64-v3 | FileCheck %s

!logits = !train.tensor<f32[T:43008, 50257]>

// CHECK:     exec.arena bytes 17291624448
// CHECK-DAG: exec.slice at 0 bytes 8645812224
// CHECK-DAG: exec.slice at 8645812224 bytes 8645812224
func.func @softmax(%x: !logits {train.input = "x"}) -> (!logits {train.output = "y"}) {
  %y = train.softmax %x : !logits
  return %y : !logits
}
