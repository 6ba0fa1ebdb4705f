// RUN: cogway-opt %s --train-regularize | FileCheck %s
// RUN: cogway-opt %s --train-regularize=kind=l1 | FileCheck %s --check-prefix=L1
// RUN: cogway-opt %s --train-regularize --train-optimize=optimizer=sgd \
// RUN:   | FileCheck %s --check-prefix=ONCE
// RUN: not cogway-opt %s --train-regularize=kind=l3 2>&1 | FileCheck %s --check-prefix=UNKNOWN

!matrix = !train.tensor<f32[8, 8]>
!vector = !train.tensor<f32[8]>

// The matrix takes the input, one vector its own strength, and the other nothing.
// CHECK: %[[INPUT:[^: ]*]]: !train.tensor<f32[]> {train.input = "weight_decay"}
// CHECK: %[[SHARED:.*]] = train.broadcast %[[INPUT]]
// CHECK: %[[TERM:.*]] = train.mul %arg0, %[[SHARED]]
// CHECK: %[[W:.*]] = train.add %arg0, %[[TERM]]
// CHECK: %[[OWN:.*]] = train.constant {value = 2.5{{.*}}e-01}
// CHECK: train.mul %arg1, %[[OWN]]
// CHECK: %[[A:.*]] = train.add %arg1
// CHECK: return %[[W]], %[[A]], %arg2

// L1: train.compare %arg0, {{.*}} {relation = ">"}

// The optimizer does not decay the weights again.
// ONCE: train.sub %arg0,
// ONCE: train.sub %arg1,

// UNKNOWN: error: unknown kind of regularisation 'l3'
func.func @step(%w: !matrix {train.parameter = "w"},
                %a: !vector {train.parameter = "a", train.decay = 0.25},
                %b: !vector {train.parameter = "b"})
    -> (!matrix {train.gradient = "w"}, !vector {train.gradient = "a"},
        !vector {train.gradient = "b"}) {
  return %w, %a, %b : !matrix, !vector, !vector
}
