// A pass that runs too early or too late says so.

// DEFINE: %{refuse} = not cogway-opt %s
// DEFINE: %{gradients} = --train-create-entries --train-autodiff
// DEFINE: %{check} = 2>&1 | FileCheck %s --check-prefix

// RUN: %{refuse} --train-autodiff %{check}=ENTRIES
// ENTRIES: error: no function @step; run train-create-entries first

// RUN: %{refuse} %{gradients} --train-mixed-precision %{check}=PRECISION
// PRECISION: error: train-mixed-precision must run before train-autodiff

// RUN: %{refuse} --train-create-entries --train-accumulate %{check}=GRADIENTS
// RUN: %{refuse} --train-create-entries --train-optimize %{check}=GRADIENTS
// RUN: %{refuse} %{gradients} --train-optimize --train-clip %{check}=GRADIENTS
// RUN: %{refuse} %{gradients} --train-optimize --train-loss-scale %{check}=GRADIENTS
// GRADIENTS: error: @step has no gradients; this pass runs after train-autodiff and before train-optimize

// RUN: %{refuse} %{gradients} --train-clip --train-accumulate %{check}=CLIP
// CLIP: error: train-accumulate must run before train-clip

// RUN: %{refuse} %{gradients} --train-loss-scale --train-accumulate %{check}=SCALED
// SCALED: error: train-accumulate must run before train-loss-scale

// RUN: %{refuse} %{gradients} --train-clip --train-loss-scale %{check}=UNSCALE
// UNSCALE: error: train-loss-scale must run before train-clip

// RUN: %{refuse} %{gradients} --train-loss-scale --train-loss-scale %{check}=TWICE
// TWICE: error: train-loss-scale has already run

// RUN: %{refuse} --train-loss-scale %{check}=SEED
// SEED: error: there is no backward pass to scale; run train-autodiff first

// RUN: %{refuse} %{gradients} --train-regularize --train-clip %{check}=DECAY
// DECAY: error: train-clip must run before train-regularize

// RUN: %{refuse} --train-create-entries --train-recompute %{check}=BACKWARD
// BACKWARD: error: @step has no backward pass; train-recompute runs after train-autodiff

// RUN: %{refuse} %{gradients} --train-recompute %{check}=PRIMITIVES
// PRIMITIVES: error: 'train.gelu' op is a composite; run train-mark-activations and train-decompose before train-recompute

// RUN: %{refuse} %{gradients} --train-decompose --train-fuse --train-recompute %{check}=KERNELS
// KERNELS: error: {{.*}} run train-recompute before train-fuse

// RUN: %{refuse} %{gradients} --train-mark-activations --train-decompose --train-fuse %{check}=MARKS
// MARKS: error: 'train.mark' op is still there; run train-recompute first

// RUN: %{refuse} --train-fuse %{check}=DECOMPOSE
// DECOMPOSE: error: 'train.gelu' op is a composite; run train-decompose first

// RUN: %{refuse} --exec-bufferize %{check}=FUSE
// FUSE: error: {{.*}} is not in a kernel; run train-fuse first

// RUN: %{refuse} --train-decompose --train-fuse --exec-bufferize %{check}=BIND
// BIND: error: size T needs one bound; run train-bind-dimensions first

// RUN: %{refuse} --exec-plan-memory %{check}=BUFFERIZE
// BUFFERIZE: error: no arena; run exec-bufferize first

func.func @model(%w: !train.tensor<f32[]> {train.parameter = "w", train.init = {constant = 1.0}})
    -> (!train.tensor<f32[]> {train.output = "loss"}) {
  %0 = train.broadcast %w {dims = []} : (f32[]) -> f32[T]
  %1 = train.gelu %0 : f32[T]
  %2 = train.layer_boundary %1 : f32[T]
  %loss = train.reduce %2 {kind = "sum", dims = [0]} : (f32[T]) -> f32[]
  return %loss : !train.tensor<f32[]>
}
