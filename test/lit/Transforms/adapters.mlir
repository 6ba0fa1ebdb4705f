// RUN: cogway-opt %s --train-add-adapters='rank=2 alpha=6 dropout=0.25' | FileCheck %s
// RUN: cogway-opt %s --train-add-adapters=rank=2 --cogway-step='bf16 optimizer=momentum' | FileCheck %s --check-prefix STEP
// RUN: not cogway-opt %s --train-add-adapters=only=head.weight 2>&1 | FileCheck %s --check-prefix HEAD

// The head stays trained, and a weight that is also a table gets no adapter.
// CHECK:      {train.frozen, {{[^}]*}}}, train.parameter = "tied.weight"}
// CHECK-SAME: {train.frozen, {{[^}]*}}}, train.parameter = "layer.weight"}
// CHECK-SAME: {train.init = {{[^}]*}}}, train.parameter = "head.weight"}
// CHECK-SAME: %[[A:[a-z0-9]*]]: !train.tensor<f32[2, 16]> {train.init = {uniform = 2.500000e-01 : f64}, train.parameter = "layer.lora_A.weight"}
// CHECK-SAME: %[[B:[a-z0-9]*]]: !train.tensor<f32[8, 2]> {train.init = {constant = 0.000000e+00 : f64}, train.parameter = "layer.lora_B.weight"})
// CHECK:      %[[X:.*]] = train.linear
// CHECK-NEXT: %[[Y:.*]] = train.linear %[[X]]
// CHECK-NEXT: %[[KEPT:.*]] = train.dropout %[[X]], %arg1 {rate = 2.500000e-01}
// CHECK-NEXT: %[[LOW:.*]] = train.linear %[[KEPT]], %[[A]] {transposed}
// CHECK-NEXT: %[[SCALE:.*]] = train.constant {value = 3.000000e+00}
// CHECK-NEXT: %[[SCALED:.*]] = train.mul %[[LOW]], %[[SCALE]]
// CHECK-NEXT: %[[ADDED:.*]] = train.linear %[[SCALED]], %[[B]] {transposed}
// CHECK-NEXT: %[[SUM:.*]] = train.add %[[Y]], %[[ADDED]]
// CHECK-NEXT: train.layer_boundary %[[SUM]]

// Frozen matrices have 16 bits, no state and no update, and products read them as they are.
// STEP:      func.func @step(
// STEP-SAME:   %[[W:[a-z0-9]*]]: !train.tensor<bf16[16, 8]> {train.frozen
// STEP-NOT:    {{velocity/tied|velocity/layer.weight|updates = "tied|updates = "layer.weight}}
// STEP:        train.linear %{{.*}}, %[[W]] :
// STEP-NOT:    train.matmul {{.*}} -> f32[16, {{8|16}}]
// STEP:      func.func @eval

// HEAD: no train.linear can take an adapter

!ids = !train.tensor<i32[4]>
!x = !train.tensor<f32[4, 16]>
!y = !train.tensor<f32[4, 8]>
!logits = !train.tensor<f32[4, 3]>
!loss = !train.tensor<f32[]>

func.func @model(%ids: !ids {train.input = "input_ids"}, %keys: !ids {train.input = "row_keys"},
    %tied: !train.tensor<f32[16, 16]> {train.parameter = "tied.weight", train.init = {normal = 1.0}},
    %w: !train.tensor<f32[16, 8]> {train.parameter = "layer.weight", train.init = {normal = 1.0}},
    %head: !train.tensor<f32[8, 3]> {train.parameter = "head.weight", train.init = {normal = 1.0}})
    -> (!loss {train.output = "loss"}, !logits {train.output = "logits"}) {
  %0 = train.gather %tied, %ids : (f32[16, 16], !ids) -> !x
  %1 = train.linear %0, %tied : (!x, f32[16, 16]) -> !x
  %2 = train.linear %1, %w : (!x, f32[16, 8]) -> !y
  %3 = train.layer_boundary %2 : !y
  %4 = train.linear %3, %head : (!y, f32[8, 3]) -> !logits
  %5 = train.reduce %4 {kind = "sum", dims = [0, 1]} : (!logits) -> !loss
  return %5, %4 : !loss, !logits
}
