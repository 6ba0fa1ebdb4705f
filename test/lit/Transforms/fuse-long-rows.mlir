// RUN: cogway-opt %s --train-fuse='longest-row=100' | FileCheck %s --check-prefixes=CHECK,ONE
// RUN: cogway-opt %s --train-fuse='longest-row=99' | FileCheck %s --check-prefixes=CHECK,TWO

!x = !train.tensor<f32[T:64, 100]>

// CHECK:   train.fusion
// ONE-NOT: train.fusion
// TWO:     train.fusion
// CHECK:   return
func.func @both_ways(%x: !x) -> (!train.tensor<f32[T:64]>, !train.tensor<f32[4, 100]>) {
  %0 = train.exp %x : !x
  %1 = train.reduce %0 {kind = "sum", dims = [1]} : (!x) -> f32[T:64]
  %2 = train.partial_sum %0 : (!x) -> f32[4, 100]
  return %1, %2 : !train.tensor<f32[T:64]>, !train.tensor<f32[4, 100]>
}
