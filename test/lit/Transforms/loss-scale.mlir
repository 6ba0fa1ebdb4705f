// RUN: cogway-opt %s --train-autodiff --train-loss-scale | FileCheck %s
// RUN: cogway-opt %s --train-autodiff --train-accumulate --train-loss-scale \
// RUN:   | FileCheck %s --check-prefix=SPLIT
// RUN: cogway-opt %s --train-autodiff --train-loss-scale --train-clip --train-optimize \
// RUN:   --train-split-reductions --train-fuse | FileCheck %s --check-prefix=FUSED

// The backward pass starts from the scale, and the loss is reported without it.
// CHECK:     %[[SCALE:[^: ]*]]: !train.tensor<f32[]> {train.input = "loss_scale"}
// CHECK:     %[[LOSS:.*]] = train.reduce
// CHECK-NOT: train.constant
// CHECK:     train.broadcast %[[SCALE]]
// CHECK:     %[[SCALED:.*]] = train.matmul
// CHECK:     %[[WIDE:.*]] = train.broadcast %[[SCALE]]
// CHECK:     %[[GRADIENT:.*]] = train.div %[[SCALED]], %[[WIDE]]
// CHECK:     return %[[LOSS]], %[[GRADIENT]]

// The sums are scaled, and are unscaled once.
// SPLIT:     @accumulate({{.*}}"loss_scale"
// SPLIT-NOT: train.div
// SPLIT:     @update({{.*}}"loss_scale"
// SPLIT:     train.div

// Only three kernels give a matrix: the forward product, the gradient and the update.
// FUSED-COUNT-3: train.fusion {{.*}} -> {{\(?}}f32[8, 4]
// FUSED-NOT:     train.fusion {{.*}} -> {{.*}}f32[8, 4]
func.func @step(%x: !train.tensor<f32[8, 8]> {train.input = "x"},
                %w: !train.tensor<f32[8, 4]> {train.parameter = "w"})
    -> (!train.tensor<f32[]> {train.output = "loss"}) {
  %y = train.matmul %x, %w : (f32[8, 8], f32[8, 4]) -> f32[8, 4]
  %loss = train.reduce %y {kind = "sum", dims = [0, 1]} : (f32[8, 4]) -> f32[]
  return %loss : !train.tensor<f32[]>
}
