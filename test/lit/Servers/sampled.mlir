// The weights of nce and hsigmoid are fetched by row, and their biases pulled whole.

// RUN: cogway-opt %s --cogway-import --cogway-step='servers=2 optimizer=sgd' | FileCheck %s
// CHECK:      func.func @step(
// CHECK-SAME:   train.parameter = "bias"
// CHECK-SAME:   f32[rows_of_0:24, 64]> {{.*}} train.accumulator = "rows/classes"
// CHECK-SAME:   f32[rows_of_1:40, 64]> {{.*}} train.accumulator = "rows/nodes"

// The list of frequencies becomes state that starts with its values.
// RUN: sed 's/1000/3/; s/negatives = 5/&, frequencies = [1.0, 1.0, 2.0]/' %s \
// RUN:   | cogway-opt --train-decompose --train-hoist-literals | FileCheck %s --check-prefix LITERAL
// LITERAL:     train.values = array<f64: 2.500000e-01, 2.500000e-01, 5.000000e-01>
// LITERAL-NOT: train.literal

!x = !train.tensor<f32[4, 64]>
!table = !train.tensor<f32[1000, 64]>
!bias = !train.tensor<f32[1000]>
!ids = !train.tensor<i32[4]>
!loss = !train.tensor<f32[]>

func.func @model(%x: !x {train.input = "data/x"}, %labels: !ids {train.input = "data/label"},
    %keys: !ids {train.input = "row_keys"},
    %classes: !table {train.parameter = "classes", train.table = "sparse", train.init = {uniform = 0.1}},
    %nodes: !table {train.parameter = "nodes", train.table = "distributed", train.init = {uniform = 0.1}},
    %bias: !bias {train.parameter = "bias", train.init = {constant = 0.0}})
    -> (!loss {train.output = "loss"}) {
  %0 = train.nce %x, %classes, %bias, %labels, %keys {negatives = 5} : (!x, !table, !bias, !ids, !ids) -> f32[4]
  %1 = train.hsigmoid %x, %nodes, %bias, %labels : (!x, !table, !bias, !ids) -> f32[4]
  %2 = train.add %0, %1 : f32[4]
  %3 = train.reduce %2 {kind = "sum", dims = [0]} : (f32[4]) -> !loss
  return %3 : !loss
}
