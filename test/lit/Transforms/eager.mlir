// DEFINE: %{step} = cogway-opt %s --train-separate-ops --train-autodiff --train-separate-results
// RUN: cogway-opt %s --train-separate-ops | FileCheck %s --check-prefix=OPS
// RUN: %{step} | FileCheck %s --check-prefix=BACKWARD
// RUN: %{step} | cogway-opt --train-decompose --train-fuse --train-attach-probes \
// RUN:   | FileCheck %s --check-prefix=KERNELS
// RUN: %{step} --train-optimize --cogway-plan=eager | cogway-opt | FileCheck %s --check-prefix=PLAN
// RUN: not %{step} --train-attach-probes 2>&1 | FileCheck %s --check-prefix=EARLY
// RUN: not cogway-opt %s --train-autodiff --train-separate-ops 2>&1 | FileCheck %s --check-prefix=LATE

// The constant is a view, so it has no probe. Its infinity lasts until the exp.
// OPS-NOT: train.barrier
// OPS:     train.add
// OPS:     cogway.probe = {may_be_infinite, name = "eager.mlir:[[#]]:13/add", source = "train.add at {{.*}}/eager.mlir:
// OPS:     train.exp
// OPS:     cogway.probe = {name = "eager.mlir:[[#]]:8/exp"

// BACKWARD: {gradient, name = "gradient/eager.mlir:[[#]]:8/exp"
// BACKWARD: train.mul
// BACKWARD: {gradient, name = "", source = "the gradient of train.exp at
// BACKWARD: {gradient, name = "gradient/w", source = "the gradient of w"}

// KERNELS:      train.fusion {{.*}}cogway.probes = {{\[\[}}0, !train.tensor<f32[8]>, {may_be_infinite, name = "{{.*}}/add"
// KERNELS:        = train.add
// KERNELS-NEXT:   train.yield
// KERNELS:      train.fusion {{.*}}/exp"
// KERNELS:        = train.exp
// KERNELS-NEXT:   train.yield

// PLAN: exec.dispatch {{.*}}cogway.probes{{.*}}/add"
// PLAN: exec.dispatch {{.*}}cogway.probes{{.*}}/exp"

// EARLY: error: a probe's value is not in a kernel; run train-fuse first
// LATE: error: train-separate-ops must run before train-autodiff
func.func @step(%w: !train.tensor<f32[8]> {train.parameter = "w"})
    -> (!train.tensor<f32[]> {train.output = "loss"}) {
  %mask = train.constant {value = 0xFFF0000000000000 : f64} : f32[8]
  %masked = train.add %w, %mask : f32[8]
  %y = train.exp %masked : f32[8]
  %loss = train.reduce %y {kind = "sum", dims = [0]} : (f32[8]) -> f32[]
  return %loss : !train.tensor<f32[]>
}
