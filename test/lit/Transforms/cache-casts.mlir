// RUN: cogway-opt %s --train-cache-casts=most-bytes=200 | FileCheck %s

!x = !train.tensor<bf16[2, 8]>
!w = !train.tensor<f32[8, 8]>

// CHECK-LABEL: func @decode
// CHECK-SAME:  {train.cache = "rounded/a"}
// CHECK-SAME:  {train.updates = "rounded/a"}
// CHECK:       %[[ROUNDED:.*]] = train.cast %arg1
// CHECK:       return %arg0, %[[ROUNDED]]
func.func @decode(%x: !x {train.input = "x"}, %a: !w {train.parameter = "a"},
                  %b: !w {train.parameter = "b"}) -> (!x {train.output = "y"}) {
  return %x : !x
}

// The second weight would pass the limit.
// CHECK-LABEL: func @extend
// CHECK-SAME:  %[[A:[a-z0-9]+]]: !train.tensor<bf16[8, 8]> {train.cache = "rounded/a"})
// CHECK-NEXT:  train.matmul %arg0, %[[A]]
// CHECK-NEXT:  train.cast %arg2
func.func @extend(%x: !x {train.input = "x"}, %a: !w {train.parameter = "a"},
                  %b: !w {train.parameter = "b"}) -> (!x {train.output = "y"}) {
  %0 = train.cast %a : (!w) -> bf16[8, 8]
  %1 = train.matmul %x, %0 : (!x, bf16[8, 8]) -> !x
  %2 = train.cast %b : (!w) -> bf16[8, 8]
  %3 = train.matmul %1, %2 : (!x, bf16[8, 8]) -> !x
  return %3 : !x
}
