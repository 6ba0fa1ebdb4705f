// RUN: cogway-opt %s --train-optimize=optimizer=sgd | FileCheck %s --check-prefix=SGD
// RUN: cogway-opt %s --train-optimize | FileCheck %s --check-prefix=ADAMW
// RUN: cogway-opt %s --train-clip --train-optimize=optimizer=sgd \
// RUN:   | FileCheck %s --check-prefix=GUARDED
// RUN: cogway-opt %s --train-optimize='optimizer=rmsprop centered' \
// RUN:   | FileCheck %s --check-prefix=RMSPROP
// RUN: not cogway-opt %s --train-optimize=optimizer=newton 2>&1 \
// RUN:   | FileCheck %s --check-prefix=UNKNOWN

!matrix = !train.tensor<f32[8, 8]>
!vector = !train.tensor<f32[8]>

// The matrix decays, and the vector does not.
// SGD-NOT:  train.optimizer_state
// SGD:      {train.input = "learning_rate"}
// SGD-SAME: {train.input = "weight_decay"}
// SGD-SAME: -> (!train.tensor<f32[8, 8]> {train.updates = "w"}, !train.tensor<f32[8]> {train.updates = "b"})
// SGD:      %[[DECAYED:.*]] = train.mul %arg0
// SGD:      %[[W:.*]] = train.sub %[[DECAYED]]
// SGD:      %[[B:.*]] = train.sub %arg1
// SGD:      return %[[W]], %[[B]]

// ADAMW:      f32[8, 8]> {train.optimizer_state = "moment1/w"}
// ADAMW-SAME: f32[8, 8]> {train.optimizer_state = "moment2/w"}
// ADAMW-SAME: {train.updates = "moment1/w"}
// ADAMW-SAME: {train.updates = "moment2/w"}
// ADAMW-SAME: {train.updates = "w"}

// RMSPROP:      {train.input = "one_minus_rho"}
// RMSPROP-SAME: {train.updates = "mean_square/w"}
// RMSPROP-SAME: {train.updates = "mean/w"}
// RMSPROP-SAME: {train.updates = "velocity/w"}

// With a norm that is not finite, each weight keeps its old value.
// GUARDED: %[[W:.*]] = train.select %{{.*}}, %arg0 :
// GUARDED: %[[B:.*]] = train.select %{{.*}}, %arg1 :
// GUARDED: return %{{.*}}, %[[W]], %[[B]]

// UNKNOWN: error: unknown optimizer 'newton'
func.func @step(%w: !matrix {train.parameter = "w"}, %b: !vector {train.parameter = "b"})
    -> (!matrix {train.gradient = "w"}, !vector {train.gradient = "b"}) {
  %dw = train.exp %w : !matrix
  %db = train.exp %b : !vector
  return %dw, %db : !matrix, !vector
}
